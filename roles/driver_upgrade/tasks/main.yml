---
- name: Roll out the upgrade
  ansible.builtin.import_role:
    name: gpufleet.cluster.fleet_common
    tasks_from: rollout
  vars:
    fleet_common_operation: upgrade
    fleet_common_stats: driver_upgrade_summary
