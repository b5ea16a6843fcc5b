---
- name: Guard the blocks
  vars:
    __pcluster_capacity_existing: "{{ __pcluster_capacity_reservations | select('match', 'gpufleet-end-') | list }}"
    __pcluster_capacity_stale: "{{ __pcluster_capacity_existing | difference(__pcluster_capacity_change['guards_to_keep']) }}"
    __pcluster_capacity_requested_guards: "{{ __pcluster_capacity_change['guards'] | selectattr('requested') | list }}"
    __pcluster_capacity_inactive: >-
      {{ __pcluster_capacity_slurm_state['partitions'] | selectattr('state', 'eq', 'INACTIVE') | map(attribute='name')
         | intersect(__pcluster_capacity_requested_guards | map(attribute='queues') | flatten) }}
  block:
    - name: Keep jobs that would not finish from starting
      ansible.builtin.import_tasks: reserve.yml
      vars:
        __pcluster_capacity_guards: "{{ __pcluster_capacity_change['guards'] }}"

    - name: Remove the reservations of blocks that have left the cluster
      gpufleet.cluster.slurm_reservation:
        name: "{{ item }}"
        state: absent
      loop: "{{ __pcluster_capacity_stale }}"

    - name: Remove the signals that are no longer wanted
      ansible.builtin.file:
        path: "{{ __pcluster_capacity_signals }}/{{ item }}"
        state: absent
      loop: >-
        {{ __pcluster_capacity_stale
           + (__pcluster_capacity_requested_guards | map(attribute='name') | list if pcluster_capacity_signal == 'none' else []) }}

    - name: Set up the signal
      ansible.builtin.import_tasks: signal.yml
      when: pcluster_capacity_signal not in ['', 'none']

    - name: Activate the queues that get the block
      gpufleet.cluster.slurm_partition:
        name: "{{ __pcluster_capacity_inactive }}"
        state: up
      when: __pcluster_capacity_inactive | length > 0 and __pcluster_capacity_change['fleet_status'] == 'RUNNING'
