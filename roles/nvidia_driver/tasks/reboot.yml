---
- name: Keep new jobs away before the reboot
  gpufleet.cluster.node_hold:
    state: held
    reason: rebooting for the NVIDIA driver
    may_wait: true
  register: __nvidia_driver_hold

- name: Leave the reboot to a later run
  ansible.builtin.debug:
    msg: "The reboot waits for {{ __nvidia_driver_hold['work'] | join(', ') }}."
  when: __nvidia_driver_hold['work'] | length > 0

- name: Reboot the idle host
  when: __nvidia_driver_hold['work'] | length == 0
  block:
    - name: Reboot
      ansible.builtin.reboot:
        # With few forks a host's turn can come hours later, when another run has taken it over.
        reboot_command: >-
          /bin/sh -c 'grep -qs {{ __nvidia_driver_hold['run'] }} /var/lib/gpufleet/node-hold.json
          || { echo "Another run has taken this host over, so it is not rebooted." >&2; exit 1; };
          PATH=$PATH:/usr/sbin:/sbin shutdown -r 0 "Reboot for the NVIDIA driver"'
        # Large GPU servers spend many minutes in firmware.
        reboot_timeout: 1800

    - name: Prove that the driver answers
      gpufleet.cluster.nvidia_driver_load:
        goal: "{{ __node_common_plan['roles']['nvidia_driver']['goal'] }}"
        rebooted: true
