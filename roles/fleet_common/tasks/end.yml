---
- name: Pass the results on to later AWX jobs  # noqa: run-once[task]
  ansible.builtin.set_stats:
    aggregate: false
    data: "{{ {fleet_common_stats: __fleet_round['summary']} }}"
  run_once: true
  when: "'summary' in __fleet_round"

- name: Set the result of the run  # noqa: run-once[task]
  ansible.builtin.fail:
    msg: "{{ __fleet_round['failure'] }}"
  run_once: true
  when: __fleet_round['failure'] | length > 0
