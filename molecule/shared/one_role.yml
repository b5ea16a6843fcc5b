---
- name: Run one role on its own
  hosts: all
  become: true
  gather_facts: false
  tasks:
    - name: Include the role
      ansible.builtin.include_role:
        name: gpufleet.cluster.{{ role_under_test }}
