---
- name: Drain or resume the hosts
  ansible.builtin.import_role:
    name: gpufleet.cluster.fleet_common
    tasks_from: maintenance
  vars:
    fleet_common_stats: node_maintenance_summary
