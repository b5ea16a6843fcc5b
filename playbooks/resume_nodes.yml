---
- name: Resume GPU nodes
  hosts: "{{ query('gpufleet.cluster.play_hosts', gpufleet_hosts | default('gpu_nodes')) }}"
  become: true
  gather_facts: false
  # The rounds need every host's answer, whatever strategy is configured.
  strategy: ansible.builtin.linear
  vars:
    __gpufleet_uses_groups: true
    __node_maintenance_playbook_state: resumed
  tasks:
    - name: Resume GPU nodes
      ansible.builtin.import_role:
        name: gpufleet.cluster.node_maintenance
        rolespec_validate: false
