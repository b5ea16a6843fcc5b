---
- name: "{{ 'Update the cluster, and wait for CloudFormation' if __pcluster_capacity_emptied is defined else 'Plan the change once the stack is stable' }}"
  gpufleet.cluster.pcluster_capacity_change:
    region: "{{ pcluster_capacity_region or omit }}"
    profile: "{{ pcluster_capacity_profile or omit }}"
    cluster_name: "{{ pcluster_capacity_cluster_name }}"
    block: "{{ __pcluster_capacity_block | default(pcluster_capacity_block) }}"
    block_answers: "{{ __pcluster_capacity_block_answers | default(__pcluster_capacity_answers) }}"
    release_to: "{{ pcluster_capacity_release_to if pcluster_capacity_action == 'release' else omit }}"
    release_instance_type: "{{ pcluster_capacity_release_instance_type }}"
    next_block: "{{ pcluster_capacity_next_block }}"
    layout:
      queues: "{{ pcluster_capacity_queues }}"
      like_queue: "{{ pcluster_capacity_like_queue }}"
      subnet_id: "{{ pcluster_capacity_subnet_id }}"
      efa: "{{ omit if pcluster_capacity_efa in [none, ''] else pcluster_capacity_efa }}"
      custom_ami: "{{ pcluster_capacity_custom_ami }}"
      gpu_health_checks: "{{ omit if pcluster_capacity_gpu_health_checks in [none, ''] else pcluster_capacity_gpu_health_checks }}"
      default_time: "{{ pcluster_capacity_default_time }}"
    emptied: "{{ __pcluster_capacity_emptied | default(omit) }}"
    emptied_nodes: "{{ __pcluster_capacity_emptied_nodes | default(omit) }}"
    finish_later: true
    config_file: "{{ __pcluster_capacity_file or omit }}"
    executable: "{{ pcluster_capacity_executable }}"
    suppress_validators: "{{ pcluster_capacity_suppress_validators }}"
    allow_repoint: "{{ pcluster_capacity_allow_repoint }}"
    allow_fleet_stop: "{{ pcluster_capacity_allow_fleet_stop }}"
    allow_terminate: "{{ pcluster_capacity_allow_terminate }}"
    manage_slurm: "{{ pcluster_capacity_manage_slurm }}"
    wait_timeout: "{{ pcluster_capacity_wait_timeout }}"
    # As long as the longest lease, which is a purchase's.
    patience: "{{ pcluster_capacity_wait_timeout | int + 600 }}"
  register: __pcluster_capacity_change
  diff: true
