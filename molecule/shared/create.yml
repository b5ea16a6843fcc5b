---
- name: Create
  hosts: localhost
  gather_facts: false
  tasks:
    - name: Start bare nodes, building the lab first if need be
      ansible.builtin.command: python -m lab up {{ lookup('ansible.builtin.env', 'MOLECULE_SCENARIO_NAME') }}
      changed_when: true
