---
- name: Audit GPU nodes
  hosts: "{{ query('gpufleet.cluster.play_hosts', gpufleet_hosts | default('gpu_nodes')) }}"
  become: true
  gather_facts: false
  # The reports wait for every host, whatever strategy is configured.
  strategy: ansible.builtin.linear
  vars:
    __slurm_node_fallback_controller: "{{ groups['slurm_controller'] | default([]) | first | default('') }}"
    __gpu_audit_site_roles: >-
      {{ ['nvidia_driver', 'nvidia_container_toolkit', 'gpu_health']
         + (['slurm_node'] if 'slurm_nodes' in group_names else [])
         + (['ecs_agent'] if 'ecs_nodes' in group_names else []) }}
  tasks:
    # Each host's own values are checked by the module that looks at it.
    - name: Check the variables  # noqa: run-once[task]
      ansible.builtin.import_tasks: tasks/check_variables.yml
      run_once: true
      vars:
        __gpufleet_role: gpu_audit

    - name: Run gpu_audit
      ansible.builtin.import_role:
        name: gpufleet.cluster.gpu_audit
        rolespec_validate: false
