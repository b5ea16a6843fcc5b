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

- name: Finish the round
  ansible.builtin.import_tasks: round.yml
