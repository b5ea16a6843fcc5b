---
- name: Carry out a round, in which a failure is an answer
  no_log: "{{ __fleet_common_quiet }}"
  ignore_unreachable: true
  timeout: "{{ __fleet_common_call_timeout }}"
  block:
    - name: Take, keep and give back holds
      gpufleet.cluster.node_owner:
        state: "{{ item['state'] }}"
        purpose: "{{ item['purpose'] }}"
        lease: "{{ item['lease'] }}"
        patience: 0
      loop: "{{ __fleet_round['holds'] }}"
      delegate_to: "{{ item['host'] }}"
      failed_when: false
      register: __fleet_held

    - name: Start changes, which outlive the connection
      gpufleet.cluster.node_upgrade: &node_upgrade
        action: "{{ item['action'] }}"
        run: "{{ __fleet_round['run'] }}"
        owner: "{{ __fleet_round['owner'] }}"
        nvidia_driver: "{{ __fleet_common_request['nvidia_driver'] }}"
        nvidia_container_toolkit: "{{ __fleet_common_request['nvidia_container_toolkit'] }}"
        ecs: "{{ __fleet_common_request['ecs'] }}"
        validate_command: "{{ __fleet_common_request['validate_command'] }}"
        validate_timeout: "{{ __fleet_common_request['validate_timeout'] }}"
        allow_image: "{{ __fleet_common_request['allow_image'] }}"
      loop: "{{ __fleet_round['change'] }}"
      delegate_to: "{{ item['host'] }}"
      # Every step has a shorter limit of its own.
      async: 86400
      poll: 0
      failed_when: false

    - name: Tell and ask Slurm
      gpufleet.cluster.fleet_drains:
        scheduler: slurm
        orders: "{{ item['orders'] }}"
      loop: "{{ __fleet_round['slurm'] }}"
      delegate_to: "{{ item['host'] }}"
      failed_when: false
      register: __fleet_slurm

    - name: Tell and ask ECS
      gpufleet.cluster.fleet_drains:
        scheduler: ecs
        cluster: "{{ item['cluster'] }}"
        region: "{{ item['region'] }}"
        profile: "{{ fleet_common_profile or omit }}"
        orders: "{{ item['orders'] }}"
      loop: "{{ __fleet_round['ecs'] }}"
      delegate_to: localhost
      become: false
      vars:
        ansible_become: false
      failed_when: false
      register: __fleet_ecs

    - name: Look for hosts that were silent
      gpufleet.cluster.node_place:
      loop: "{{ __fleet_round['place'] }}"
      delegate_to: "{{ item['host'] }}"
      failed_when: false
      register: __fleet_found

    - name: Ask the hosts that are being worked on
      gpufleet.cluster.node_upgrade: *node_upgrade
      loop: "{{ __fleet_round['ask'] }}"
      delegate_to: "{{ item['host'] }}"
      failed_when: false
      register: __fleet_asked

- name: Decide  # noqa: run-once[task]
  gpufleet.cluster.fleet_round:
  run_once: true
  no_log: "{{ __fleet_common_quiet }}"
  register: __fleet_round

- name: Go on
  ansible.builtin.include_tasks: round.yml
  when: not __fleet_round['over'] and __fleet_round['round'] % 20 > 0
