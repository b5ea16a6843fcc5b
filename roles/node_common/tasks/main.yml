---
# A task costs the controller a process for each host, even when it is skipped. So a converged host has only two.
- name: Prepare
  ansible.builtin.import_tasks: prepare.yml

- name: Plan
  gpufleet.cluster.node_components:
    step: plan
  register: __node_plan

- name: Show the plan  # noqa: run-once[task]
  gpufleet.cluster.node_components:
    step: show_plans
  run_once: true
  register: __node_plans

- name: Apply the plan where there is work
  ansible.builtin.include_tasks: apply.yml
  when: >-
    not __node_plans['check_mode']
    and (__node_plan['has_work'] or __node_plan['follows'] | default('') in __node_plans['changing_controllers'])
