---
- name: Deploy or remove an ECS cluster of GPU instances
  # localhost, or an error if --limit leaves it out.
  hosts: "{{ query('gpufleet.cluster.play_hosts') }}"
  gather_facts: false
  tasks:
    - name: Check the variables
      ansible.builtin.import_tasks: tasks/check_variables.yml
      vars:
        __gpufleet_role: ecs_gpu_cluster

    - name: Run ecs_gpu_cluster
      ansible.builtin.import_role:
        name: gpufleet.cluster.ecs_gpu_cluster
        rolespec_validate: false
