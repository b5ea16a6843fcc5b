---
- name: Upgrade the driver and the container toolkit
  hosts: "{{ query('gpufleet.cluster.play_hosts', gpufleet_hosts | default('gpu_nodes')) }}"
  become: true
  gather_facts: false
  # The rounds need every host's answer, whatever strategy is configured.
  strategy: ansible.builtin.linear
  vars:
    __gpufleet_uses_groups: true
  tasks:
    # A workflow node that has lost its links starts at once, ahead of the approval.
    - name: Check that a run of the AWX workflow follows its audit  # noqa: run-once[task]
      ansible.builtin.fail:
        msg: This job runs only as a step of the driver upgrade workflow. If it was one, run configure_awx again.
      run_once: true
      when: __awx_config_upgrade_step is defined and gpu_audit_summary is undefined

    - name: End a run of that workflow if an earlier one has finished the fleet
      ansible.builtin.meta: end_play
      when: __awx_config_upgrade_step is defined and driver_upgrade_summary['done'] | default(false)

    - name: Upgrade the driver and the container toolkit
      ansible.builtin.import_role:
        name: gpufleet.cluster.driver_upgrade
        rolespec_validate: false
