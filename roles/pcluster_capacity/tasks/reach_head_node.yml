---
- name: Add the head node that AWS names
  ansible.builtin.add_host:
    name: "{{ __pcluster_capacity_head }}"
    ansible_host: "{{ __pcluster_capacity_change['head_node']['public_ip'] or __pcluster_capacity_change['head_node']['private_ip'] }}"
    ansible_user: "{{ __pcluster_capacity_change['head_node']['user'] }}"
  changed_when: false
  when: not __pcluster_capacity_named_head

- name: Check that the head node answers, allows sudo, and belongs to this cluster
  gpufleet.cluster.slurm_head_node:
    cluster_name: "{{ __pcluster_capacity_change['slurm_cluster_name'] }}"
    to_remove: "{{ __pcluster_capacity_change['to_remove'] }}"
  register: __pcluster_capacity_slurm_state
  delegate_to: "{{ __pcluster_capacity_head }}"
  become: true
