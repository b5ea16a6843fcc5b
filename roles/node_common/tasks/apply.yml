---
- name: Show the plan
  ansible.builtin.debug:
    msg: "{{ __node_common_plan['changes'] }}"

# The plan reports a change only in check mode. Unlike ansible_check_mode, that also follows the check_mode keyword.
- name: Apply the plan
  when: __node_common_plan is not changed
  block:
    # First, since the other roles read the GPUs through it.
    - name: Store which GPUs are ignored
      ansible.builtin.include_tasks: install.yml
      vars:
        node_common_role: gpufleet_ignored_gpus
      when: __node_common_plan['roles']['gpufleet_ignored_gpus']['work']

    # Not a loop: with one, a host may get the roles in the order that another host needed them.
    - name: Apply nvidia_driver
      ansible.builtin.include_role:
        name: gpufleet.cluster.nvidia_driver
        tasks_from: apply
      when: __node_common_plan['roles']['nvidia_driver']['work']

    - name: Apply nvidia_container_toolkit
      ansible.builtin.include_role:
        name: gpufleet.cluster.nvidia_container_toolkit
        tasks_from: apply
      when: __node_common_plan['roles']['nvidia_container_toolkit']['work']

    # Before a scheduler can send a job, whose prolog may call it.
    - name: Apply gpu_health
      ansible.builtin.include_role:
        name: gpufleet.cluster.gpu_health
        tasks_from: apply
      when: __node_common_plan['roles']['gpu_health']['work']

    - name: Apply slurm_node
      ansible.builtin.include_role:
        name: gpufleet.cluster.slurm_node
        tasks_from: apply
      when: __node_common_plan['roles']['slurm_node']['work']

    - name: Apply ecs_agent
      ansible.builtin.include_role:
        name: gpufleet.cluster.ecs_agent
        tasks_from: apply
      when: __node_common_plan['roles']['ecs_agent']['work']
  always:
    # The module gives nothing back while a step of this run is still at work.
    - name: Give the host back, and end our drain if the node works
      gpufleet.cluster.node_hold:
        state: released
