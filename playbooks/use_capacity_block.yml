---
- name: Buy or adopt a Capacity Block, and put it behind queues
  hosts: localhost
  gather_facts: false
  vars:
    __pcluster_capacity_fallback_head: "{{ groups['slurm_controller'] | default([]) | first | default('') }}"
  roles:
    - role: gpufleet.cluster.pcluster_capacity
      pcluster_capacity_action: use
