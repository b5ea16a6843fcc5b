---
- name: Drain GPU nodes
  # Ansible only warns of a mistyped name, and whoever then sees a success takes the node for empty.
  hosts: >-
    {{ undef(hint='Nothing was drained: the inventory has no ' ~ __gpufleet_unknown | join(', ')) if __gpufleet_unknown
       else gpufleet_hosts | default('gpu_nodes') }}
  become: true
  gather_facts: false
  # The rounds need every host's answer, whatever strategy is configured.
  strategy: ansible.builtin.linear
  vars:
    __slurm_node_fallback_controller: "{{ groups['slurm_controller'] | default([]) | first | default('') }}"
    __gpufleet_unknown: >-
      {{ [gpufleet_hosts | default(''), ansible_limit | default('')] | flatten | join(',') | split(',') | map('trim')
         | select('match', '[A-Za-z0-9_.-]+$') | reject('in', groups) | reject('in', groups['all'] + ['localhost']) | list }}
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
