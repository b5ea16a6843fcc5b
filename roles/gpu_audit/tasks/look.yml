---
- name: Get an answer for every host, whatever goes wrong
  block:
    - name: State what the driver must be
      ansible.builtin.import_role:
        name: gpufleet.cluster.nvidia_driver
        tasks_from: request
      when: "'nvidia_driver' in __gpu_audit_roles"

    - name: State what the container runtime must be
      ansible.builtin.import_role:
        name: gpufleet.cluster.nvidia_container_toolkit
        tasks_from: request
      when: "'nvidia_container_toolkit' in __gpu_audit_roles"

    - name: State what the scheduler's part must be
      ansible.builtin.include_role:
        name: gpufleet.cluster.{{ __gpu_audit_scheduler }}
        tasks_from: request
      loop: "{{ ['slurm_node', 'ecs_agent'] | select('in', __gpu_audit_roles) | list }}"
      loop_control:
        loop_var: __gpu_audit_scheduler

    - name: State what the health check must be
      ansible.builtin.import_role:
        name: gpufleet.cluster.gpu_health
        tasks_from: request
      when: "'gpu_health' in __gpu_audit_roles"

    - name: Look
      gpufleet.cluster.node_audit:
        gpu_audit_roles: "{{ __gpu_audit_roles }}"
        nvidia_driver: "{{ __nvidia_driver_request if 'nvidia_driver' in __gpu_audit_roles else omit }}"
        nvidia_container_toolkit: >-
          {{ __nvidia_container_toolkit_request if 'nvidia_container_toolkit' in __gpu_audit_roles else omit }}
        slurm_node: "{{ __slurm_node_request if 'slurm_node' in __gpu_audit_roles else omit }}"
        ecs_agent: "{{ __ecs_agent_request if 'ecs_agent' in __gpu_audit_roles else omit }}"
        ecs_settings: "{{ ecs_agent_settings | default({}, true) }}"
        gpu_health: "{{ __gpu_health_request if 'gpu_health' in __gpu_audit_roles else omit }}"
        gpus: "{{ nvidia_driver_gpus | default([]) }}"
        munge_key: "{{ slurm_node_munge_key | default('', true) }}"
        allow_restart: "{{ nvidia_container_toolkit_allow_restart | default(false) }}"
        # Before ansible-core 2.19, a time without quotes would turn the whole mapping into text.
        health: "{{ gpu_audit_health | default({}, true) | to_json | from_json }}"
        min_driver_version: "{{ gpu_audit_min_driver_version }}"
        min_toolkit_version: "{{ gpu_audit_min_toolkit_version }}"
      timeout: "{{ gpu_audit_timeout }}"
      ignore_unreachable: true
      register: __gpu_audit_answer
  rescue:
    - name: Keep the failure as the host's answer
      ansible.builtin.set_fact:
        __gpu_audit_answer:
          msg: "{{ ansible_failed_result['msg'] | default('') }}"
          module_stderr: "{{ ansible_failed_result['module_stderr'] | default('') }}"
