---
# What each role asks of the plan. These are variables, since a task would cost a process for each host. slurm_node's
# request needs tasks, to ask the controller. A caller that is none of these roles passes `defaults_from: node_roles`,
# which links to their defaults.
__node_common_nvidia_driver:
  state: "{{ nvidia_driver_state }}"
  version: "{{ nvidia_driver_version }}"
  cuda_version: "{{ nvidia_driver_cuda_version }}"
  cuda_toolkits: "{{ nvidia_driver_cuda_toolkits }}"
  cuda_default: "{{ nvidia_driver_cuda_default }}"
  cuda_compat: "{{ nvidia_driver_cuda_compat }}"
  kernel_module: "{{ nvidia_driver_kernel_module }}"
  kernel_updates: "{{ nvidia_driver_kernel_updates }}"
  module_options: "{{ nvidia_driver_module_options }}"
  peermem: "{{ nvidia_driver_peermem }}"
  source: "{{ nvidia_driver_source }}"
  repo_url: "{{ nvidia_driver_repo_url }}"
  repo_fingerprint: "{{ nvidia_driver_repo_fingerprint }}"
  proxy: "{{ nvidia_driver_proxy }}"
  persistence: "{{ nvidia_driver_persistence }}"
  allow_replace: "{{ nvidia_driver_allow_replace }}"
  allow_reboot: "{{ nvidia_driver_allow_reboot }}"
  allow_reset: "{{ nvidia_driver_allow_reset }}"

__node_common_nvidia_container_toolkit:
  version: "{{ nvidia_container_toolkit_version }}"
  engine: "{{ nvidia_container_toolkit_engine }}"
  default_runtime: "{{ nvidia_container_toolkit_default_runtime }}"
  repo_url: "{{ nvidia_container_toolkit_repo_url }}"
  repo_fingerprint: "{{ nvidia_container_toolkit_repo_fingerprint }}"
  proxy: "{{ nvidia_container_toolkit_proxy or nvidia_driver_proxy | default('') }}"
  docker_repo_url: "{{ nvidia_container_toolkit_docker_repo_url }}"
  docker_repo_fingerprint: "{{ nvidia_container_toolkit_docker_repo_fingerprint }}"

__node_common_gpu_health:
  state: "{{ gpu_health_state }}"
  action: "{{ gpu_health_action }}"
  expected_gpus: "{{ gpu_health_expected_gpus | default(0, true) }}"
  severities: "{{ gpu_health_severities | default({}, true) }}"
  fabric_grace_seconds: "{{ gpu_health_fabric_grace_seconds }}"
  slowdown_seconds: "{{ gpu_health_slowdown_seconds }}"
  timeout: "{{ gpu_health_timeout }}"
  expected_pcie_width: "{{ gpu_health_expected_pcie_width | default(0, true) }}"
  aws_environment: "{{ gpu_health_aws_environment | default({}, true) }}"

# Not the settings: they may hold secrets, so the modules read them from their variable.
__node_common_ecs_agent:
  cluster: "{{ ecs_agent_cluster }}"
  gpu_support: "{{ ecs_agent_gpu_support | bool }}"
  gpu_sharing: "{{ ecs_agent_gpu_sharing }}"
  runtime: "{{ ecs_agent_runtime }}"
  reserved_memory: "{{ ecs_agent_reserved_memory }}"
  attributes: "{{ ecs_agent_attributes }}"
  version: "{{ ecs_agent_version }}"
  repo_url: "{{ ecs_agent_repo_url }}"
  key_url: "{{ ecs_agent_key_url }}"
  repo_fingerprint: "{{ ecs_agent_repo_fingerprint }}"
  allow_reregister: "{{ ecs_agent_allow_reregister | bool }}"
  allow_restart: "{{ ecs_agent_allow_restart | bool }}"
  wait_timeout: "{{ ecs_agent_wait_timeout }}"
