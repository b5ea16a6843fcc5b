---
- name: Drain GPU nodes
  hosts: "{{ query('gpufleet.cluster.play_hosts', gpufleet_hosts | default('gpu_nodes')) }}"
  become: true
  gather_facts: false
  # The rounds need every host's answer, whatever strategy is configured.
  strategy: ansible.builtin.linear
  vars:
    __slurm_node_fallback_controller: "{{ groups['slurm_controller'] | default([]) | first | default('') }}"
    __node_maintenance_playbook_state: drained
  tasks:
    - name: Check the variables
      ansible.builtin.import_tasks: tasks/check_variables.yml
      vars:
        __gpufleet_role: node_maintenance

    - name: Drain GPU nodes
      ansible.builtin.import_role:
        name: gpufleet.cluster.node_maintenance
        rolespec_validate: false
