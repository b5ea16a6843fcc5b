---
# Each node judges a failure. Here it would end the play for all hosts.
- name: Write the lines of all nodes at once, so that slurmctld reads its config once  # noqa: run-once[task]
  gpufleet.cluster.node_components:
    step: define_nodes
  delegate_to: "{{ item }}"
  loop: >-
    {{ ansible_play_batch | map('extract', hostvars) | selectattr('__node_apply.waits_for', 'defined')
       | map(attribute='__node_plan.controller') | unique | list }}
  run_once: true
  ignore_unreachable: true
  # Without this, run_once ends the play when the controller is unreachable.
  ignore_errors: true
  failed_when: false
  register: __slurm_written

- name: Give the new config to the nodes that wait for it, and to those that keep a copy
  vars:
    __slurm_waits: "{{ 'waits_for' in __node_apply }}"
    __slurm_changed: "{{ __slurm_written['results'] | default([]) | select('changed') | map(attribute='item') | list }}"
  when: __slurm_waits | bool or __node_plan['follows'] | default('') in __slurm_changed
  block:
    - name: Fetch the controller's files
      ansible.builtin.import_tasks: fetch.yml

    - name: Have slurmd read the new config, and wait until the controller shows the node valid
      gpufleet.cluster.node_components:
        step: "{{ 'resume' if __slurm_waits | bool else 'refresh' }}"
