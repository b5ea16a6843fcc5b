---
# The head node cannot renew the hold, so the wait for jobs is cut into slices with a renewal before each.
- name: Start the wait for jobs
  ansible.builtin.set_fact:
    __pcluster_capacity_wait:
      deadline: "{{ now().timestamp() + pcluster_capacity_job_timeout | int }}"
      slices: 0
      is_waiting: true

- name: Wait for the jobs
  ansible.builtin.include_tasks: wait_slices.yml

- name: Check that no job still runs
  ansible.builtin.fail:
    msg: >-
      After {{ pcluster_capacity_job_timeout }} seconds {{ __pcluster_capacity_wait['running'] }}. No job was touched.
      Run again when they have ended, or raise pcluster_capacity_job_timeout.
  when: __pcluster_capacity_wait['running'] | length > 0
