---
# A task costs the controller a process for each host, even when it is skipped. So a converged host has only one.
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

- name: End the play if no host has work
  ansible.builtin.meta: end_play
  when: __node_plans['ends_play']

- name: Apply the plan where there is work
  ansible.builtin.include_tasks: apply.yml
  when: inventory_hostname in __node_plans['involved']
