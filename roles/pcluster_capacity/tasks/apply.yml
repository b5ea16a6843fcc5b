---
- name: Note what is to be closed, since the update replaces the plan
  ansible.builtin.set_fact:
    __pcluster_capacity_closed: "{{ __pcluster_capacity_change['to_empty'] }}"
    __pcluster_capacity_closed_nodes: "{{ __pcluster_capacity_change['nodes_to_empty'] }}"

- name: Update the cluster with no job on the nodes that go
  block:
    - name: Close the queues that lose their nodes, and wait for their jobs
      gpufleet.cluster.slurm_partition:
        name: "{{ __pcluster_capacity_change['to_empty'] }}"
        state: closed
        wait: true
        wait_timeout: "{{ pcluster_capacity_job_timeout }}"
      delegate_to: "{{ __pcluster_capacity_head }}"
      become: true
      when: __pcluster_capacity_slurm | bool and __pcluster_capacity_change['to_empty'] | length > 0

    - name: Close the single nodes that go from other queues, and wait for their jobs
      gpufleet.cluster.slurm_leaving_nodes:
        nodes: "{{ __pcluster_capacity_closed_nodes }}"
        wait_timeout: "{{ pcluster_capacity_job_timeout }}"
      delegate_to: "{{ __pcluster_capacity_head }}"
      become: true
      when: __pcluster_capacity_slurm | bool and __pcluster_capacity_closed_nodes | length > 0

    - name: Check that no job has meanwhile been queued where the queue goes
      gpufleet.cluster.slurm_head_node_info:
        cluster_name: "{{ __pcluster_capacity_change['slurm_cluster_name'] }}"
        to_remove: "{{ __pcluster_capacity_change['to_remove'] }}"
      delegate_to: "{{ __pcluster_capacity_head }}"
      become: true
      when: __pcluster_capacity_slurm | bool and __pcluster_capacity_change['to_remove'] | length > 0

    - name: Update the cluster, and guard its blocks even if a later part of that fails
      block:
        - name: Update the cluster
          ansible.builtin.import_tasks: change.yml
          vars:
            __pcluster_capacity_emptied: "{{ __pcluster_capacity_closed }}"
            __pcluster_capacity_emptied_nodes: "{{ __pcluster_capacity_closed_nodes }}"
            __pcluster_capacity_block: >-
              {{ {'reservation_id': __pcluster_capacity_bought['capacity_reservation_id']}
                 if pcluster_capacity_action == 'use' else pcluster_capacity_block }}
            __pcluster_capacity_block_answers: "{{ {} if pcluster_capacity_action == 'use' else __pcluster_capacity_answers }}"

      always:
        - name: Guard the end of the blocks, before a closed queue starts jobs again
          ansible.builtin.include_tasks:
            file: guard.yml
            apply:
              delegate_to: "{{ __pcluster_capacity_head }}"
              become: true
          when: __pcluster_capacity_slurm | bool and __pcluster_capacity_change['updated'] | default(false)

    - name: Wait for starting nodes, and put the cluster's own QueueUpdateStrategy back
      gpufleet.cluster.pcluster_capacity_change:
        region: "{{ __pcluster_capacity_change['region'] }}"
        profile: "{{ pcluster_capacity_profile or omit }}"
        cluster_name: "{{ pcluster_capacity_cluster_name }}"
        finish: true
        executable: "{{ pcluster_capacity_executable }}"
        suppress_validators: "{{ pcluster_capacity_suppress_validators }}"
        wait_timeout: "{{ pcluster_capacity_wait_timeout }}"
      when: __pcluster_capacity_change['to_finish']

  rescue:
    - name: Fail, saying what has been paid for
      ansible.builtin.fail:
        msg: >-
          {{ ansible_failed_result['msg'] | default('A task failed.') }}
          {{ 'The block ' ~ __pcluster_capacity_bought['capacity_reservation_id'] ~ ' is yours: a rerun uses it, and buys nothing.'
             if pcluster_capacity_action == 'use' else '' }}

  always:
    - name: Reopen the queues that this run, or a killed one, closed
      gpufleet.cluster.slurm_partition:
        state: reopened
      delegate_to: "{{ __pcluster_capacity_head }}"
      become: true
      when: __pcluster_capacity_slurm | bool

    - name: Reopen the single nodes that this run, or a killed one, closed
      gpufleet.cluster.slurm_reservation:
        name: "{{ __pcluster_capacity_leaving }}"
        state: absent
      delegate_to: "{{ __pcluster_capacity_head }}"
      become: true
      when:
        - __pcluster_capacity_slurm | bool
        - >-
          __pcluster_capacity_closed_nodes | length > 0
          or __pcluster_capacity_leaving in __pcluster_capacity_slurm_state['reservations'] | map(attribute='name')
