---
- name: Pin, check and apply a GPU workload on Alibaba Cloud ECI
  # localhost, or an error if --limit leaves it out.
  hosts: "{{ query('gpufleet.cluster.play_hosts') }}"
  gather_facts: false
  tasks:
    - name: Check the variables
      ansible.builtin.import_tasks: tasks/check_variables.yml
      vars:
        __gpufleet_role: eci_workload

    - name: Run eci_workload
      ansible.builtin.import_role:
        name: gpufleet.cluster.eci_workload
        rolespec_validate: false
