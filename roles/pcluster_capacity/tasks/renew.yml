---
- name: Renew the hold on the cluster
  gpufleet.cluster.pcluster_capacity_change:
    region: "{{ __pcluster_capacity_held_in }}"
    profile: "{{ pcluster_capacity_profile or omit }}"
    cluster_name: "{{ pcluster_capacity_cluster_name }}"
    step: renew
    wait_timeout: "{{ __pcluster_capacity_next_task_seconds | default(0) }}"
