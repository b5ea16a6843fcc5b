---
- name: Read the options  # noqa: run-once[task]
  gpufleet.cluster.fleet_round:
    step: begin
    operation: "{{ fleet_common_operation }}"
  run_once: true

# Here and below, the next decision reports a host that fails or runs out of time.
- name: Ask each host where it stands  # noqa: ignore-errors
  gpufleet.cluster.fleet_round:
    step: survey
  timeout: 1800
  ignore_errors: true
  ignore_unreachable: true

- name: Collect the answers  # noqa: run-once[task]
  gpufleet.cluster.fleet_round:
    step: first_round
  run_once: true
  register: __fleet_round

# One host of the play runs these rounds for all, by delegation.
- name: Turn to the schedulers  # noqa: run-once[task]
  ansible.builtin.include_tasks: rounds.yml
  run_once: true
  when: not __fleet_round['over']
