---
- name: Check that no work has started while the other hosts were changed
  gpufleet.cluster.node_components:
    step: confirm_idle

- name: Reboot the idle host
  block:
    - name: Reboot
      ansible.builtin.reboot:
        # With few forks a host's turn can come hours later, when another run has taken it over.
        reboot_command: >-
          /bin/sh -c 'grep -qs {{ __node_apply['run'] }} /var/lib/gpufleet/node-hold.json
          || { echo "Another run has taken this host over, so it is not rebooted." >&2; exit 1; };
          PATH=$PATH:/usr/sbin:/sbin shutdown -r 0 "Reboot for the NVIDIA driver"'
        # Large GPU servers spend many minutes in firmware.
        reboot_timeout: 1800
  rescue:
    # The module refuses while a reboot may be under way, and ends the drain only of a node that works.
    - name: Give the host back
      gpufleet.cluster.node_components:
        step: release
      failed_when: false

    - name: Report that the reboot failed
      ansible.builtin.fail:
        msg: "{{ ansible_failed_result['msg'] | default('The reboot failed.') }}"

- name: Verify that the driver answers, and apply the rest
  gpufleet.cluster.node_components:
    step: resume
  register: __node_apply
