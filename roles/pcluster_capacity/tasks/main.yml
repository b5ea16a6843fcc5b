---
- name: Check the variables that no module sees in time
  ansible.builtin.import_tasks: check.yml

- name: Set the fleet's state
  gpufleet.cluster.pcluster_fleet:
    region: "{{ pcluster_capacity_region or omit }}"
    profile: "{{ pcluster_capacity_profile or omit }}"
    cluster_name: "{{ pcluster_capacity_cluster_name }}"
    state: "{{ pcluster_capacity_fleet_state }}"
    allow_terminate: "{{ pcluster_capacity_allow_terminate }}"
    restart_protected: "{{ pcluster_capacity_restart_protected }}"
    wait_timeout: "{{ pcluster_capacity_wait_timeout }}"
  when: pcluster_capacity_action == 'fleet'

- name: Use or release a block
  when: pcluster_capacity_action != 'fleet'
  block:
    - name: Take the hold on the cluster, plan, and refuse before anything is bought or changed
      ansible.builtin.import_tasks: change.yml

    - name: Note where the hold is
      ansible.builtin.set_fact:
        __pcluster_capacity_held_in: "{{ __pcluster_capacity_change['region'] }}"
        __pcluster_capacity_finished: false

    - name: Work under the hold
      block:
        - name: Reach the head node
          ansible.builtin.include_tasks: reach_head_node.yml
          when: __pcluster_capacity_slurm | bool

        - name: Buy, adopt or extend the block
          ansible.builtin.include_tasks: buy.yml
          when: pcluster_capacity_action == 'use'

        - name: Update the cluster, and guard the end of its blocks
          ansible.builtin.include_tasks: apply.yml
          when: not ansible_check_mode

      always:
        # This reopens nothing. The next run waits for unfinished work itself.
        - name: Release the hold on the cluster
          gpufleet.cluster.pcluster_hold:
            region: "{{ __pcluster_capacity_held_in }}"
            profile: "{{ pcluster_capacity_profile or omit }}"
            cluster_name: "{{ pcluster_capacity_cluster_name }}"
            state: released
            finished: "{{ __pcluster_capacity_finished }}"
          when: not ansible_check_mode
