---
- name: Install or remove the check, its hooks and its timer
  gpufleet.cluster.gpu_health_apply:
    request: "{{ __node_common_gpu_health | combine({'state': __node_common_plan['roles']['gpu_health']['state']}) }}"
