---
- name: Plan, then run apply.yml if there is work
  ansible.builtin.include_role:
    name: gpufleet.cluster.node_common
  vars:
    node_common_roles: [gpu_health]
