---
- name: Converge GPU nodes
  # Not strict: a slice of an AWX job has only a part of the inventory.
  hosts: "{{ query('gpufleet.cluster.play_hosts', gpufleet_hosts | default('gpu_nodes'), strict=false) }}"
  become: true
  # The plan reads all that is needed.
  gather_facts: false
  vars:
    __slurm_node_fallback_controller: "{{ groups['slurm_controller'] | default([]) | first | default('') }}"
  tasks:
    - name: Plan all roles, then apply those that have work
      ansible.builtin.import_role:
        name: gpufleet.cluster.node_common
        defaults_from: node_roles
        rolespec_validate: false
      vars:
        node_common_roles: >-
          {{ ['nvidia_driver', 'nvidia_container_toolkit', 'gpu_health']
             + (['slurm_node'] if 'slurm_nodes' in group_names else [])
             + (['ecs_agent'] if 'ecs_nodes' in group_names else []) }}
