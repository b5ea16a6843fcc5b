---
- name: Plan and apply gpu_health
  ansible.builtin.include_role:
    name: gpufleet.cluster.node_common
  vars:
    __node_roles: [gpu_health]
