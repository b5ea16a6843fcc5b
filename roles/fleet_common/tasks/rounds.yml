---
# Ansible repeats tasks only by including them again, and fails some hundreds of includes deep. So this file,
# rounds_400.yml and round.yml count like the digits of a number, and 8,000 rounds are 60 deep.
- name: Run up to 400 rounds
  ansible.builtin.include_tasks: rounds_400.yml

- name: Start the next 400 rounds
  ansible.builtin.include_tasks: rounds.yml
  when: not __fleet_round['over']
