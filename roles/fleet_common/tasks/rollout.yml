---
- name: Show the fleet's plan, or refuse it
  ansible.builtin.import_tasks: survey.yml

- name: Carry out the plan
  ansible.builtin.include_tasks: waves.yml
  when: "'download' in __fleet_round"

- name: End the run
  ansible.builtin.import_tasks: end.yml
