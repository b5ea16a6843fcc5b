---
- name: Plan and apply ecs_agent
  ansible.builtin.include_role:
    name: gpufleet.cluster.node_common
  vars:
    __node_roles: [ecs_agent]
