---
- name: Note what is to be closed, since the update replaces the plan
  ansible.builtin.set_fact:
    __pcluster_capacity_closed: "{{ __pcluster_capacity_change['to_empty'] }}"
    __pcluster_capacity_closed_nodes: "{{ __pcluster_capacity_change['nodes_to_empty'] }}"
    __pcluster_capacity_to_deactivate: "{{ __pcluster_capacity_change['to_deactivate'] }}"
    __pcluster_capacity_failures: []

- name: Update the cluster with no job on the nodes that it terminates
  block:
    - name: Close the queues and the single nodes that will be terminated, and wait for their jobs
      ansible.builtin.include_tasks: empty.yml
      vars:
        __pcluster_capacity_emptying:
          state: closed
          queues: "{{ __pcluster_capacity_closed }}"
          nodes: "{{ __pcluster_capacity_closed_nodes }}"
      when: __pcluster_capacity_slurm | bool and (__pcluster_capacity_closed + __pcluster_capacity_closed_nodes) | length > 0

    - name: Check that no job waits in a queue that will be removed
      gpufleet.cluster.slurm_head_node:
        cluster_name: "{{ __pcluster_capacity_change['slurm_cluster_name'] }}"
        to_remove: "{{ __pcluster_capacity_change['to_remove'] }}"
      delegate_to: "{{ __pcluster_capacity_head }}"
      become: true
      when: __pcluster_capacity_slurm | bool and __pcluster_capacity_change['to_remove'] | length > 0

    - name: Update the cluster
      ansible.builtin.import_tasks: change.yml
      vars:
        __pcluster_capacity_emptied: "{{ __pcluster_capacity_closed }}"
        __pcluster_capacity_emptied_nodes: "{{ __pcluster_capacity_closed_nodes }}"
        __pcluster_capacity_block: >-
          {{ {'reservation_id': __pcluster_capacity_bought['capacity_reservation_id']}
             if pcluster_capacity_action == 'use' else pcluster_capacity_block }}
        __pcluster_capacity_block_answers: "{{ {} if pcluster_capacity_action == 'use' else __pcluster_capacity_answers }}"

    - name: Guard the end of the blocks, before a closed queue or a stopped fleet starts jobs again
      ansible.builtin.include_tasks:
        file: guard.yml
        apply:
          delegate_to: "{{ __pcluster_capacity_head }}"
          become: true
      when: __pcluster_capacity_slurm | bool

    - name: Start a fleet that was stopped, or wait for starting nodes and put QueueUpdateStrategy back
      gpufleet.cluster.pcluster_capacity_change:
        region: "{{ __pcluster_capacity_held_in }}"
        profile: "{{ pcluster_capacity_profile or omit }}"
        cluster_name: "{{ pcluster_capacity_cluster_name }}"
        step: finish
        executable: "{{ pcluster_capacity_executable }}"
        suppress_validators: "{{ pcluster_capacity_suppress_validators }}"
        wait_timeout: "{{ pcluster_capacity_wait_timeout }}"
      when: __pcluster_capacity_change['to_finish']

    - name: Close the released queues, wait for their jobs, and deactivate them
      ansible.builtin.include_tasks: empty.yml
      vars:
        __pcluster_capacity_emptying:
          state: inactive
          queues: "{{ __pcluster_capacity_to_deactivate }}"
          nodes: []
      when: __pcluster_capacity_to_deactivate | length > 0

  rescue:
    - name: Note the failure
      ansible.builtin.set_fact:
        __pcluster_capacity_failures:
          - "{{ ansible_failed_result['msg'] | default('A task failed.') }}"
          - >-
            {{ 'Run again to put back the fleet or the QueueUpdateStrategy that the update needed.'
               if __pcluster_capacity_change['to_finish'] | default(false) else '' }}

- name: Reopen what this run or an earlier one closed, if the work behind it is over
  ansible.builtin.include_tasks: reopen.yml
  when: __pcluster_capacity_slurm | bool and (__pcluster_capacity_failures + __pcluster_capacity_to_reopen) | length > 0

- name: Check that every step succeeded
  ansible.builtin.fail:
    msg: >-
      {{ __pcluster_capacity_failures | select | join(' ') }}
      {{ 'The block ' ~ __pcluster_capacity_bought['capacity_reservation_id'] ~ ' is yours: a rerun uses it, and buys nothing.'
         if pcluster_capacity_action == 'use' else '' }}
  when: __pcluster_capacity_failures | length > 0

- name: Note that nothing is left for a later run
  ansible.builtin.set_fact:
    __pcluster_capacity_finished: "{{ __pcluster_capacity_slurm | bool }}"
