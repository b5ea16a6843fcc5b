---
- name: Plan and apply slurm_node
  ansible.builtin.include_role:
    name: gpufleet.cluster.node_common
  vars:
    __node_roles: [slurm_node]
