---
- name: State what Slurm's part must be
  ansible.builtin.include_role:
    name: gpufleet.cluster.slurm_node
    tasks_from: request
    rolespec_validate: false
  when: "'slurm_node' in node_common_roles"
