---
- name: Converge GPU nodes
  # Not strict: a slice of an AWX job has only a part of the inventory.
  hosts: "{{ query('gpufleet.cluster.play_hosts', gpufleet_hosts | default('gpu_nodes'), strict=false) }}"
  become: true
  # The plan reads all that is needed.
  gather_facts: false
  vars:
    __gpufleet_uses_groups: true
  tasks:
    - name: Plan all roles, then apply those that have work
      ansible.builtin.import_role:
        name: gpufleet.cluster.node_common
      vars:
        __node_roles: site
      # All roles share these tasks, so the action plugin judges each role's own tag.
      tags: [always]
