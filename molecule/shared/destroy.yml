---
- name: Destroy
  hosts: localhost
  gather_facts: false
  tasks:
    - name: Remove the lab's containers
      ansible.builtin.command: python -m lab down
      changed_when: true
