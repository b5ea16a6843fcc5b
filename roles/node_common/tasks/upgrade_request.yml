---
- name: State what the driver and the container runtime must be
  ansible.builtin.set_fact:
    __node_common_target:
      nvidia_driver: "{{ __node_common_nvidia_driver }}"
      nvidia_container_toolkit: "{{ __node_common_nvidia_container_toolkit }}"
