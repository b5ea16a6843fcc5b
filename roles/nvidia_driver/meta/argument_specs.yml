---
argument_specs:
  main:
    short_description: Install the NVIDIA driver that the GPUs and CUDA need, and hold it there
    description:
      - An installed driver that meets the request is kept and pinned. Otherwise one is chosen from the repository.
      - Ends by proving that the driver answers, or by saying that a reboot is due.
    options:
      nvidia_driver_cuda_version:
        description: The CUDA version that the work needs, in quotes. No CUDA toolkit is installed.
        type: raw
        default: ""
      nvidia_driver_version:
        description: A branch (V(580)) or an exact version (V(580.95.05)). A branch is resolved once and then stays put.
        type: raw
        default: ""
      nvidia_driver_kernel_module:
        description: The kernel module. V(auto) follows the GPUs and the branch.
        type: str
        choices: [auto, open, proprietary]
        default: auto
      nvidia_driver_source:
        description: Where a new driver comes from. V(distro) is Debian's non-free, which is enabled if need be.
        type: str
        choices: [nvidia, distro]
        default: nvidia
      nvidia_driver_repo_url:
        description: NVIDIA's repository or a mirror of it, without the trailing C(debian12/x86_64).
        type: str
        default: https://developer.download.nvidia.com/compute/cuda/repos
      nvidia_driver_repo_fingerprint:
        description: The fingerprint of the repository's key, for a mirror that signs with its own. Empty is NVIDIA's.
        type: str
        default: ""
      nvidia_driver_persistence:
        description: Install and run nvidia-persistenced. V(false) leaves it as it is.
        type: bool
        default: true
      nvidia_driver_allow_replace:
        description: A loaded driver may be replaced, if the host has no job, GPU container or GPU process.
        type: bool
        default: false
      nvidia_driver_allow_reboot:
        description: The host may be rebooted when the driver needs it, if it has no job, GPU container or GPU process.
        type: bool
        default: false
