---
# AWX counts a failed job as handled once another follows it, so the workflow needs a last job that fails.
- name: Give the driver upgrade workflow its result
  # localhost, or an error if --limit leaves it out.
  hosts: "{{ query('gpufleet.cluster.play_hosts') }}"
  gather_facts: false
  tasks:
    - name: Check that every run has succeeded
      ansible.builtin.fail:
        msg: >-
          A run of the upgrade failed, and its log has the cause. If it died, nodes may still be drained:
          launch the workflow again to go on, or resume them to give up.
      when: __awx_config_upgrade_runs | default('failed') != 'succeeded'

    - name: Check that every host is upgraded
      ansible.builtin.fail:
        msg: >-
          {{ 'The runs are used up before every host was upgraded: ' ~ driver_upgrade_summary['counts'] | to_json
             ~ '. Launch the workflow again.' if driver_upgrade_summary is defined else 'No host matched.' }}
      when: not driver_upgrade_summary['done'] | default(false)
