---
- name: Wait for one slice
  when: __pcluster_capacity_wait['is_waiting'] | bool
  vars:
    __pcluster_capacity_seconds_left: "{{ [__pcluster_capacity_wait['deadline'] | float - now().timestamp(), 0] | max | round(0, 'ceil') | int }}"
  block:
    - name: Renew the hold
      ansible.builtin.import_tasks: renew.yml

    - name: Close the nodes that will be terminated, and wait for their jobs
      gpufleet.cluster.slurm_head_node:
        state: "{{ __pcluster_capacity_emptying['state'] }}"
        queues: "{{ __pcluster_capacity_emptying['queues'] }}"
        nodes: "{{ __pcluster_capacity_emptying['nodes'] }}"
        # The first slice only looks, so that the jobs are shown at once.
        wait_timeout: >-
          {{ [__pcluster_capacity_seconds_left | int, __pcluster_capacity_slice_seconds | int] | min
             if __pcluster_capacity_wait['slices'] | int else 0 }}
      register: __pcluster_capacity_jobs
      delegate_to: "{{ __pcluster_capacity_head }}"
      become: true

    - name: Show the running jobs
      ansible.builtin.debug:
        msg: "{{ __pcluster_capacity_jobs['running'] }}. Waiting up to {{ __pcluster_capacity_seconds_left }} more seconds."
      when: __pcluster_capacity_jobs['running'] | length > 0 and __pcluster_capacity_seconds_left | int > 0

    - name: Note whether to keep waiting
      ansible.builtin.set_fact:
        __pcluster_capacity_wait:
          deadline: "{{ __pcluster_capacity_wait['deadline'] }}"
          slices: "{{ __pcluster_capacity_wait['slices'] | int + 1 }}"
          running: "{{ __pcluster_capacity_jobs['running'] }}"
          is_waiting: "{{ __pcluster_capacity_jobs['running'] | length > 0 and __pcluster_capacity_seconds_left | int > 0 }}"
