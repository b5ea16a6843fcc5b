---
- name: Check the required variables
  ansible.builtin.import_tasks: check.yml

- name: Announce the stop
  ansible.builtin.debug:
    msg: This stops the WHOLE compute fleet of {{ pcluster_capacity_cluster_name }}. No queue has nodes until it is started again.
  when: pcluster_capacity_action == 'fleet' and pcluster_capacity_fleet_state == 'stopped' and not ansible_check_mode

- name: Set the fleet's state
  gpufleet.cluster.pcluster_fleet:
    region: "{{ pcluster_capacity_region or omit }}"
    profile: "{{ pcluster_capacity_profile or omit }}"
    cluster_name: "{{ pcluster_capacity_cluster_name }}"
    state: "{{ pcluster_capacity_fleet_state }}"
    allow_terminate: "{{ pcluster_capacity_allow_terminate }}"
    restart_protected: "{{ pcluster_capacity_restart_protected }}"
    wait_timeout: "{{ pcluster_capacity_wait_timeout }}"
  register: __pcluster_capacity_fleet
  when: pcluster_capacity_action == 'fleet'

- name: Use or release a block
  when: pcluster_capacity_action != 'fleet'
  block:
    - name: Take the hold on the cluster, and plan before anything is bought or changed
      ansible.builtin.import_tasks: change.yml

    - name: Note the region of the hold
      ansible.builtin.set_fact:
        __pcluster_capacity_held_in: "{{ __pcluster_capacity_change['region'] }}"
        __pcluster_capacity_finished: false

    - name: Work under the hold
      block:
        - name: Reach the head node
          ansible.builtin.include_tasks: reach_head_node.yml
          when: __pcluster_capacity_slurm | bool

        - name: Announce which nodes will be terminated
          ansible.builtin.debug:
            msg: "{{ __pcluster_capacity_change['notice'] }}"
          when: __pcluster_capacity_change['notice'] | length > 0

        - name: Buy, adopt or extend the block
          ansible.builtin.include_tasks: buy.yml
          when: pcluster_capacity_action == 'use'

        - name: Update the cluster, and guard the end of its blocks
          ansible.builtin.include_tasks: apply.yml
          when: not ansible_check_mode

      always:
        # This reopens nothing. The next run waits for unfinished work itself.
        - name: Release the hold on the cluster
          gpufleet.cluster.pcluster_capacity_change:
            region: "{{ __pcluster_capacity_held_in }}"
            profile: "{{ pcluster_capacity_profile or omit }}"
            cluster_name: "{{ pcluster_capacity_cluster_name }}"
            step: release
            finished: "{{ __pcluster_capacity_finished }}"
          when: not ansible_check_mode

- name: Show the summary
  ansible.builtin.debug:
    msg: >-
      {{ __pcluster_capacity_fleet['summary'] if pcluster_capacity_action == 'fleet' else
         (__pcluster_capacity_purchase['summary'] if pcluster_capacity_action == 'use' else []) + __pcluster_capacity_change['summary'] }}
