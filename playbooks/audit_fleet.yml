---
- name: Audit GPU nodes
  hosts: "{{ query('gpufleet.cluster.play_hosts', gpufleet_hosts | default('gpu_nodes')) }}"
  become: true
  gather_facts: false
  # The reports wait for every host, whatever strategy is configured.
  strategy: ansible.builtin.linear
  vars:
    __gpufleet_uses_groups: true
  tasks:
    # Each host's own values are checked when it is audited.
    - name: Check the variables  # noqa: run-once[task]
      ansible.builtin.import_tasks: tasks/check_variables.yml
      run_once: true
      vars:
        __gpufleet_role: gpu_audit

    - name: Run gpu_audit
      ansible.builtin.import_role:
        name: gpufleet.cluster.gpu_audit
        rolespec_validate: false
