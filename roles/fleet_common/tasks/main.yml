---
- name: Begin the {{ fleet_common_job }}  # noqa: run-once[task]
  gpufleet.cluster.fleet_round:
    begin: "{{ fleet_common_job }}"
    settings: "{{ fleet_common_settings | default({}) }}"
  run_once: true
  no_log: "{{ __fleet_common_quiet }}"
  register: __fleet_round

# One host of the play runs the rounds for all, by delegation. It need not be reachable itself.
- name: Run the rounds  # noqa: run-once[task]
  ansible.builtin.include_tasks: rounds.yml
  run_once: true
  when: not __fleet_round['over']

# An upgrade gives each host back in its rounds. A hold that stays is taken over by the next run.
- name: Give the hosts back
  gpufleet.cluster.node_owner:
    state: released
    purpose: "{{ fleet_common_holds }}"
  when: fleet_common_job == 'maintenance' and 'msg' not in __fleet_hold and not ansible_check_mode
  timeout: "{{ __fleet_common_call_timeout }}"
  ignore_unreachable: true
  failed_when: false

- name: Pass the results on to later AWX jobs  # noqa: run-once[task]
  ansible.builtin.set_stats:
    aggregate: false
    data: "{{ {fleet_common_stats: __fleet_round['summary']} }}"
  run_once: true
  when: "'summary' in __fleet_round"

- name: Fail on what went wrong  # noqa: run-once[task]
  ansible.builtin.fail:
    msg: "{{ __fleet_round['failure'] }}"
  run_once: true
  when: __fleet_round['failure'] | length > 0
