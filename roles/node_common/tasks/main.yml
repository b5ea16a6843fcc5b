---
- name: Ask the Slurm controller
  ansible.builtin.import_tasks: slurm_request.yml

# lookup(), since before ansible-core 2.19 a variable is evaluated even in the branch that is not taken.
- name: Plan
  gpufleet.cluster.node_plan:
    nvidia_driver: "{{ lookup('vars', '__node_common_nvidia_driver') if 'nvidia_driver' in node_common_roles else omit }}"
    nvidia_container_toolkit: >-
      {{ lookup('vars', '__node_common_nvidia_container_toolkit')
         if 'nvidia_container_toolkit' in node_common_roles else omit }}
    slurm_node: "{{ __slurm_node_request if 'slurm_node' in node_common_roles else omit }}"
    ecs_agent: "{{ lookup('vars', '__node_common_ecs_agent') if 'ecs_agent' in node_common_roles else omit }}"
    ecs_settings: "{{ ecs_agent_settings | default({}, true) }}"
    gpu_health: "{{ lookup('vars', '__node_common_gpu_health') if 'gpu_health' in node_common_roles else omit }}"
    gpus: "{{ nvidia_driver_gpus | default([]) }}"
    ignored_gpus: "{{ gpufleet_ignored_gpus | default([], true) }}"
    munge_key: "{{ slurm_node_munge_key | default('', true) }}"
    allow_restart: "{{ nvidia_container_toolkit_allow_restart | default(false) }}"
  register: __node_common_plan

- name: Show and apply the plan
  ansible.builtin.include_tasks: apply.yml
  when: __node_common_plan['changes'] | length > 0

- name: Pass a change of the Slurm controller's config on to its other nodes
  ansible.builtin.include_role:
    name: gpufleet.cluster.slurm_node
    tasks_from: refresh
  when:
    - "'follows_controller' in __node_common_plan['roles']['slurm_node']['steps']"
    - __slurm_node_defined[__slurm_node_request['controller']]['changed'] | default(false)
    - not __slurm_node_asks
