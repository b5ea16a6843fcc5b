---
- name: Keep new jobs away before the driver is replaced or the GPUs are reset
  gpufleet.cluster.node_hold:
    state: held
    reason: >-
      {{ 'resetting the GPUs' if 'reset' in __node_common_plan['roles']['nvidia_driver']['steps']
         else 'replacing the NVIDIA driver' }}
  when: __node_common_plan['roles']['nvidia_driver']['steps'] | intersect(['replace', 'reset']) | length > 0

- name: Write files and install packages
  ansible.builtin.import_role:
    name: gpufleet.cluster.node_common
    tasks_from: install
    rolespec_validate: false
  vars:
    node_common_role: nvidia_driver

- name: Rebuild the initramfs
  ansible.builtin.command:
    argv: "{{ ['timeout', '1800'] + __node_common_plan['roles']['nvidia_driver']['initramfs'] }}"
  changed_when: true
  when: "'initramfs' in __node_common_plan['roles']['nvidia_driver']['steps']"

- name: Make one CUDA toolkit the default
  ansible.builtin.command:
    argv: [timeout, "60", update-alternatives, --set, cuda, "{{ __node_common_plan['roles']['nvidia_driver']['cuda'] }}"]
  changed_when: true
  when: "'cuda' in __node_common_plan['roles']['nvidia_driver']['steps']"

- name: Reset the GPUs and start fabric manager
  gpufleet.cluster.nvidia_fabric_reset:
    may_reboot: "{{ 'may_reboot' in __node_common_plan['roles']['nvidia_driver']['steps'] }}"
  when: "'reset' in __node_common_plan['roles']['nvidia_driver']['steps']"

- name: Load the driver and prove that it answers
  gpufleet.cluster.nvidia_driver_load:
    goal: "{{ __node_common_plan['roles']['nvidia_driver']['goal'] }}"
    fabric_manager_ran: "{{ __node_common_plan['roles']['nvidia_driver']['fabric_manager_ran'] | default(false) }}"
  register: __nvidia_driver_load
  when: __node_common_plan['roles']['nvidia_driver']['steps'] | intersect(['load', 'uvm']) | length > 0

- name: Reboot into the driver
  ansible.builtin.include_tasks: reboot.yml
  when:
    - __nvidia_driver_load['reboot_cause'] | default('') | length > 0
    - "'may_reboot' in __node_common_plan['roles']['nvidia_driver']['steps']"
