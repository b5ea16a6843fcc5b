---
- name: Converge GPU nodes
  hosts: "{{ gpufleet_hosts | default('gpu_nodes') }}"
  become: true
  # The plan reads all that is needed.
  gather_facts: false
  vars:
    __slurm_node_fallback_controller: "{{ groups['slurm_controller'] | default([]) | first | default('') }}"
  tasks:
    - name: State what the driver must be
      ansible.builtin.import_role:
        name: gpufleet.cluster.nvidia_driver
        tasks_from: request

    - name: State what the container runtime must be
      ansible.builtin.import_role:
        name: gpufleet.cluster.nvidia_container_toolkit
        tasks_from: request

    - name: State what the scheduler's part must be
      ansible.builtin.include_role:
        name: gpufleet.cluster.{{ __gpufleet_scheduler }}
        tasks_from: request
      loop: "{{ ['slurm_node'] * ('slurm_nodes' in group_names) + ['ecs_agent'] * ('ecs_nodes' in group_names) }}"
      loop_control:
        loop_var: __gpufleet_scheduler

    - name: State what the health check must be
      ansible.builtin.import_role:
        name: gpufleet.cluster.gpu_health
        tasks_from: request

    - name: Plan all roles, then apply those that have work
      ansible.builtin.import_role:
        name: gpufleet.cluster.node_common
      vars:
        node_common_requests:
          nvidia_driver: "{{ __nvidia_driver_request }}"
          nvidia_container_toolkit: "{{ __nvidia_container_toolkit_request }}"
          slurm_node: "{{ __slurm_node_request if 'slurm_nodes' in group_names else {} }}"
          ecs_agent: "{{ __ecs_agent_request if 'ecs_nodes' in group_names else {} }}"
          gpu_health: "{{ __gpu_health_request }}"
