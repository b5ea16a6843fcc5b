---
- name: Call the nodes that are being worked on  # noqa: ignore-errors
  gpufleet.cluster.fleet_round:
    step: call
  loop: "{{ __fleet_round['calls'][inventory_hostname] | default([]) }}"
  loop_control:
    label: "{{ item['host'] }}: {{ item['actions'] | join(', ') }}"
  delegate_to: "{{ item['host'] }}"
  timeout: "{{ item['timeout'] }}"
  ignore_errors: true
  ignore_unreachable: true

- name: Call the schedulers  # noqa: run-once[task] ignore-errors
  gpufleet.cluster.fleet_drains:
  loop: "{{ __fleet_round['clusters'] }}"
  loop_control:
    label: "{{ item['cluster'] }}"
  delegate_to: "{{ item['host'] }}"
  run_once: true
  timeout: 600
  ignore_errors: true
  ignore_unreachable: true

- name: Decide  # noqa: run-once[task]
  gpufleet.cluster.fleet_round:
    step: next_round
  run_once: true
  register: __fleet_round

- name: Start the next round
  ansible.builtin.include_tasks: round.yml
  when: not __fleet_round['over'] and __fleet_round['round'] % 20 > 0
