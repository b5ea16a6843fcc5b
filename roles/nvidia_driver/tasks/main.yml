---
- name: Plan and apply nvidia_driver
  ansible.builtin.include_role:
    name: gpufleet.cluster.node_common
  vars:
    __node_roles: [nvidia_driver]
