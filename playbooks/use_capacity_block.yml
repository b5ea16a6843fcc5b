---
- name: Buy or adopt a Capacity Block, and put it behind queues
  # localhost, or an error if --limit leaves it out.
  hosts: "{{ query('gpufleet.cluster.play_hosts') }}"
  gather_facts: false
  vars:
    __pcluster_capacity_fallback_head: "{{ groups['slurm_controller'] | default([]) | first | default('') }}"
  tasks:
    - name: Run pcluster_capacity
      ansible.builtin.include_tasks: tasks/pcluster_capacity.yml
      vars:
        pcluster_capacity_action: use
