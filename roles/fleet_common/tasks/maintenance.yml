---
- name: Drain or resume the hosts
  ansible.builtin.import_tasks: survey.yml
  vars:
    fleet_common_operation: ""

# A hold that stays is taken over by the next run.
- name: Give the hosts back  # noqa: ignore-errors
  gpufleet.cluster.fleet_round:
    step: release
  timeout: 600
  ignore_errors: true
  ignore_unreachable: true

- name: End the run
  ansible.builtin.import_tasks: end.yml
