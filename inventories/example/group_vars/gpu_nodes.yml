---
# Each role's README lists all its variables. Quote versions: YAML reads 12.10 as 12.1.

# The newest CUDA that your work uses. The driver follows from this and from each host's cards.
nvidia_driver_cuda_version: "12.4"

# Set these to give hosts that are installed months apart the same versions. upgrade_driver moves a fleet to new ones.
# nvidia_driver_version: "580.95.05"
# nvidia_container_toolkit_version: "1.20.2"

# An idle host may be rebooted when its driver needs that. A host with a job never is.
# nvidia_driver_allow_reboot: true

# Cards that no job should use, by model, PCI address or UUID.
# gpufleet_ignored_gpus: [T400]

# For hosts with no way to NVIDIA's repository.
# nvidia_driver_repo_url: https://mirror.example.org/cuda/repos

# upgrade_driver has at most this many nodes out at once.
# driver_upgrade_max_unavailable: 2

# audit_fleet fails on these, for a scheduled run.
# gpu_audit_fail_on: [unhealthy, unreachable]
