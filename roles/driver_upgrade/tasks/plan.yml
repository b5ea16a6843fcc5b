---
- name: State the target
  ansible.builtin.import_role:
    name: gpufleet.cluster.node_common
    tasks_from: upgrade_request
    defaults_from: node_roles

- name: Meet the hosts
  ansible.builtin.import_role:
    name: gpufleet.cluster.fleet_common
    tasks_from: meet

# Here, since the rounds have only one host's variables.
- name: State the request
  ansible.builtin.set_fact:
    __driver_upgrade_request:
      nvidia_driver: "{{ __node_common_target['nvidia_driver'] }}"
      nvidia_container_toolkit: "{{ __node_common_target['nvidia_container_toolkit'] }}"
      ecs: "{{ __fleet_place['place']['scheduler'] | default('') == 'ecs' }}"
      validate_command: "{{ driver_upgrade_validate_command }}"
      validate_timeout: "{{ driver_upgrade_validate_timeout }}"
      allow_image: "{{ driver_upgrade_allow_image }}"

- name: Plan
  gpufleet.cluster.node_upgrade:
    action: plan
    nvidia_driver: "{{ __driver_upgrade_request['nvidia_driver'] }}"
    nvidia_container_toolkit: "{{ __driver_upgrade_request['nvidia_container_toolkit'] }}"
    ecs: "{{ __driver_upgrade_request['ecs'] }}"
    validate_command: "{{ driver_upgrade_validate_command }}"
    validate_timeout: "{{ driver_upgrade_validate_timeout }}"
    allow_image: "{{ driver_upgrade_allow_image }}"
    ignored_gpus: "{{ gpufleet_ignored_gpus | default([], true) }}"
  when: __fleet_place is reachable
  ignore_unreachable: true
  failed_when: false
  register: __fleet_plan
