---
- name: Find how many copies of an ECS task fit
  hosts: localhost
  gather_facts: false
  roles:
    - gpufleet.cluster.ecs_task_fit
