---
nvidia_driver_cuda_version: ""
nvidia_driver_version: ""
nvidia_driver_kernel_module: auto
nvidia_driver_source: nvidia
nvidia_driver_repo_url: https://developer.download.nvidia.com/compute/cuda/repos
nvidia_driver_repo_fingerprint: ""
nvidia_driver_persistence: true
nvidia_driver_allow_replace: false
nvidia_driver_allow_reboot: false
