---
- name: Start or stop a compute fleet
  # localhost, or an error if --limit leaves it out.
  hosts: "{{ query('gpufleet.cluster.play_hosts') }}"
  gather_facts: false
  tasks:
    - name: Run pcluster_capacity
      ansible.builtin.include_tasks: tasks/pcluster_capacity.yml
      vars:
        pcluster_capacity_action: fleet
