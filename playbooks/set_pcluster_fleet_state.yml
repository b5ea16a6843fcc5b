---
- name: Start or stop a compute fleet
  hosts: localhost
  gather_facts: false
  roles:
    - role: gpufleet.cluster.pcluster_capacity
      pcluster_capacity_action: fleet
