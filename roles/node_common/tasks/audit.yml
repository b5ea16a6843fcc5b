---
# gpu_audit's look at a host. It is here since it needs the requests.
- name: Ask the Slurm controller
  ansible.builtin.import_tasks: slurm_request.yml

# lookup(), since before ansible-core 2.19 a variable is evaluated even in the branch that is not taken.
- name: Look
  gpufleet.cluster.node_audit:
    gpu_audit_roles: "{{ node_common_roles }}"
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
    # Before ansible-core 2.19, a time without quotes would turn the whole mapping into text.
    health: "{{ gpu_audit_health | default({}, true) | to_json | from_json }}"
    min_driver_version: "{{ gpu_audit_min_driver_version }}"
    min_toolkit_version: "{{ gpu_audit_min_toolkit_version }}"
  timeout: "{{ gpu_audit_timeout }}"
  ignore_unreachable: true
  register: __gpu_audit_answer
