---
- name: Deploy or remove an ECS cluster of GPU instances
  hosts: localhost
  gather_facts: false
  roles:
    - gpufleet.cluster.ecs_gpu_cluster
