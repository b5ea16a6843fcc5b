---
- name: Reopen, but only a cluster that is known to be stable
  block:
    - name: Wait until the stack and the fleet are stable, and the terminated nodes are gone
      gpufleet.cluster.pcluster_capacity_change:
        region: "{{ __pcluster_capacity_held_in }}"
        profile: "{{ pcluster_capacity_profile or omit }}"
        cluster_name: "{{ pcluster_capacity_cluster_name }}"
        step: await_stable
        # After a failure the time may be used up already.
        wait_timeout: "{{ [pcluster_capacity_wait_timeout | int, 60] | min if __pcluster_capacity_failures else pcluster_capacity_wait_timeout }}"
      register: __pcluster_capacity_stable

    - name: Guard the blocks that the cluster has after the failure
      ansible.builtin.include_tasks:
        file: reserve.yml
        apply:
          delegate_to: "{{ __pcluster_capacity_head }}"
          become: true
      vars:
        __pcluster_capacity_guards: "{{ __pcluster_capacity_stable['guards'] }}"
      when: __pcluster_capacity_failures | length > 0

    - name: Reopen the queues and the single nodes
      gpufleet.cluster.slurm_head_node:
        state: reopened
      delegate_to: "{{ __pcluster_capacity_head }}"
      become: true

    - name: Note that nothing is closed or unguarded
      ansible.builtin.set_fact:
        __pcluster_capacity_finished: true

  rescue:
    - name: Note what stays closed
      ansible.builtin.set_fact:
        __pcluster_capacity_failures: "{{ __pcluster_capacity_failures + [__pcluster_capacity_cause, __pcluster_capacity_outlook] }}"
      vars:
        __pcluster_capacity_message: "{{ ansible_failed_result['msg'] | default('A task failed.') }}"
        __pcluster_capacity_cause: >-
          {{ '' if __pcluster_capacity_message.rstrip('.') in __pcluster_capacity_failures | join(' ') else __pcluster_capacity_message }}
        __pcluster_capacity_outlook: >-
          {{ 'What was closed (' ~ __pcluster_capacity_to_reopen | join(', ') ~ ') stays closed until the stack is stable,'
             ~ ' so that no job starts on a node that is then terminated. Run again to reopen it.'
             if __pcluster_capacity_to_reopen else 'The end of a new block is not guarded until you run again.' }}
