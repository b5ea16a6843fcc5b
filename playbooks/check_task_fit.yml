---
- name: Find how many copies of an ECS task fit
  # localhost, or an error if --limit leaves it out.
  hosts: "{{ query('gpufleet.cluster.play_hosts') }}"
  gather_facts: false
  tasks:
    - name: Check the variables
      ansible.builtin.import_tasks: tasks/check_variables.yml
      vars:
        __gpufleet_role: ecs_task_fit

    - name: Run ecs_task_fit
      ansible.builtin.import_role:
        name: gpufleet.cluster.ecs_task_fit
        rolespec_validate: false
