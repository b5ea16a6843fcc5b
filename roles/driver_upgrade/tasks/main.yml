---
- name: Plan every host
  ansible.builtin.import_tasks: plan.yml

- name: Show the fleet's plan, or refuse it
  ansible.builtin.import_role:
    name: gpufleet.cluster.fleet_common
  vars:
    fleet_common_job: preview
    fleet_common_profile: "{{ driver_upgrade_profile }}"
    fleet_common_settings:
      max_unavailable: "{{ driver_upgrade_max_unavailable }}"
      max_failures: "{{ driver_upgrade_max_failures }}"
      timeout: "{{ driver_upgrade_timeout }}"
      on_timeout: "{{ driver_upgrade_on_timeout }}"
      reboot_timeout: "{{ driver_upgrade_reboot_timeout }}"
      round_interval: "{{ driver_upgrade_round_interval }}"

- name: Carry out the plan
  ansible.builtin.include_tasks: roll_out.yml
  when: not __fleet_round['check_mode']
