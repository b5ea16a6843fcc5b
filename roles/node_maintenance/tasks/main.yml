---
- name: Meet the hosts
  ansible.builtin.import_role:
    name: gpufleet.cluster.fleet_common
    tasks_from: meet
  vars:
    fleet_common_health: "{{ __node_maintenance_state == 'resumed' }}"
    fleet_common_repaired: "{{ node_maintenance_repaired }}"

- name: Drain or resume them
  ansible.builtin.import_role:
    name: gpufleet.cluster.fleet_common
  vars:
    fleet_common_job: maintenance
    fleet_common_stats: node_maintenance_summary
    fleet_common_profile: "{{ node_maintenance_profile }}"
    fleet_common_settings:
      state: "{{ __node_maintenance_state }}"
      reason: "{{ node_maintenance_reason }}"
      timeout: "{{ node_maintenance_timeout }}"
      force: "{{ node_maintenance_force }}"
      override_drain: "{{ node_maintenance_override_drain }}"
      skip_health_check: "{{ node_maintenance_skip_health_check }}"
      allow_terminate: "{{ node_maintenance_allow_terminate }}"
