---
- name: Plan and apply nvidia_container_toolkit
  ansible.builtin.include_role:
    name: gpufleet.cluster.node_common
  vars:
    __node_roles: [nvidia_container_toolkit]
