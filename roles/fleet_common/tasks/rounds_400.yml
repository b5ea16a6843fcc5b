---
- name: Run up to 20 rounds
  ansible.builtin.include_tasks: round.yml

- name: Start the next 20 rounds
  ansible.builtin.include_tasks: rounds_400.yml
  when: not __fleet_round['over'] and __fleet_round['round'] % 400 > 0
