---
- name: Upgrade the driver and the container toolkit
  hosts: "{{ query('gpufleet.cluster.play_hosts', gpufleet_hosts | default('gpu_nodes')) }}"
  become: true
  gather_facts: false
  # The rounds need every host's answer, whatever strategy is configured.
  strategy: ansible.builtin.linear
  vars:
    __slurm_node_fallback_controller: "{{ groups['slurm_controller'] | default([]) | first | default('') }}"
  tasks:
    # A workflow node that has lost its links starts at once, ahead of the approval.
    - name: Refuse a run of the AWX workflow that its audit did not lead to  # noqa: run-once[task]
      ansible.builtin.fail:
        msg: This job runs only as a step of the driver upgrade workflow. If it was one, run configure_awx again.
      run_once: true
      when: __awx_config_upgrade_step is defined and gpu_audit_summary is undefined

    - name: End a run of that workflow if an earlier one has finished the fleet
      ansible.builtin.meta: end_play
      when: __awx_config_upgrade_step is defined and driver_upgrade_summary['done'] | default(false)

    - name: Check the variables
      ansible.builtin.import_tasks: tasks/check_variables.yml
      vars:
        __gpufleet_role: driver_upgrade

    - name: Upgrade the driver and the container toolkit
      ansible.builtin.import_role:
        name: gpufleet.cluster.driver_upgrade
        rolespec_validate: false
