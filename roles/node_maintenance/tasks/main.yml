---
# Before the hosts are asked anything, so that no other run changes what they answer.
- name: Keep other runs off the hosts
  gpufleet.cluster.node_owner:
    state: taken
    purpose: "{{ __node_maintenance_purpose }}"
    # Each host is asked in turn before the rounds begin.
    lease: "{{ 600 + 5 * ansible_play_hosts_all | length }}"
    # A drain waits for nobody. A resume waits out a lease, in which a holder shows whether it lives.
    patience: "{{ 0 if __node_maintenance_purpose == 'drain' else 660 }}"
    override_drain: "{{ node_maintenance_override_drain | bool or node_maintenance_force | bool }}"
  timeout: 1200
  ignore_unreachable: true
  failed_when: false
  register: __fleet_hold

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
    fleet_common_holds: "{{ __node_maintenance_purpose }}"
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
