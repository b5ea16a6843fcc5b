---
- name: Check that the cluster is named
  ansible.builtin.fail:
    msg: No cluster is named. Set ecs_gpu_cluster_name.
  when: not ecs_gpu_cluster_name

- name: Deploy or remove the stack, which takes minutes
  gpufleet.cluster.ecs_gpu_stack:
    region: "{{ ecs_gpu_cluster_region or omit }}"
    profile: "{{ ecs_gpu_cluster_profile or omit }}"
    name: "{{ ecs_gpu_cluster_name }}"
    state: "{{ ecs_gpu_cluster_state }}"
    instance_type: "{{ ecs_gpu_cluster_instance_type }}"
    image: "{{ ecs_gpu_cluster_image }}"
    min_size: "{{ ecs_gpu_cluster_min_size }}"
    max_size: "{{ ecs_gpu_cluster_max_size }}"
    disk_gib: "{{ ecs_gpu_cluster_disk_gib }}"
    subnets: "{{ ecs_gpu_cluster_subnets }}"
    reservation_id: "{{ ecs_gpu_cluster_reservation_id or omit }}"
    gpu_sharing: "{{ ecs_gpu_cluster_gpu_sharing or omit }}"
    reserved_memory: "{{ ecs_gpu_cluster_reserved_memory or omit }}"
    attributes: "{{ ecs_gpu_cluster_attributes or omit }}"
    settings: "{{ ecs_gpu_cluster_settings }}"
    tasks: >-
      {{ omit if ecs_gpu_cluster_tasks in [none, ''] else
         ecs_gpu_cluster_tasks | from_yaml if ecs_gpu_cluster_tasks is string else ecs_gpu_cluster_tasks }}
    base_dir: "{{ '.' | realpath }}"
    log_retention_days: "{{ ecs_gpu_cluster_log_retention_days }}"
    allow_terminate: "{{ ecs_gpu_cluster_allow_terminate }}"
    wait_timeout: "{{ ecs_gpu_cluster_wait_timeout }}"
  register: __ecs_gpu_cluster_stack

- name: Show the summary
  ansible.builtin.debug:
    msg: "{{ __ecs_gpu_cluster_stack['summary'] }}"

- name: Pass the cluster on to later AWX jobs
  ansible.builtin.set_stats:
    aggregate: false
    data:
      ecs_gpu_cluster_result:
        cluster: "{{ __ecs_gpu_cluster_stack['cluster'] }}"
        image_id: "{{ __ecs_gpu_cluster_stack['image_id'] }}"
        auto_scaling_group: "{{ __ecs_gpu_cluster_stack['auto_scaling_group'] }}"
        log_group: "{{ __ecs_gpu_cluster_stack['log_group'] }}"
  when: ecs_gpu_cluster_state == 'present'
