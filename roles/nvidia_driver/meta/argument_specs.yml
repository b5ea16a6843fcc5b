---
argument_specs:
  main:
    short_description: Install the NVIDIA driver that the GPUs and CUDA need, and hold it there
    description:
      - An installed driver that meets the request is kept and pinned. Otherwise one is chosen from the repository.
      - Ends by proving that the driver answers, or by saying that a reboot is due.
    options:
      nvidia_driver_state:
        description: V(absent) removes the driver's packages, and this role's pins and files. CUDA toolkits stay.
        type: str
        choices: [present, absent]
        default: present
      nvidia_driver_cuda_version:
        description: The CUDA version that the work needs, in quotes. It installs no toolkit.
        type: raw
        default: ""
      nvidia_driver_cuda_toolkits:
        description: CUDA toolkits to install and pin side by side, such as V(12.4) or V(12.8.1), in quotes.
        type: raw
        default: []
      nvidia_driver_cuda_default:
        description: Which of them is on PATH and at C(/usr/local/cuda). Empty is the first.
        type: raw
        default: ""
      nvidia_driver_cuda_compat:
        description: Where the driver is older than the CUDA version's own, install the forward-compatibility package.
        type: bool
        default: false
      nvidia_driver_gpus:
        description: For building an image on a host with no GPU, its cards as EC2 instance types, models or PCI ids.
        type: raw
        default: []
      nvidia_driver_version:
        description: A branch (V(580)) or an exact version (V(580.95.05)). A branch is resolved once and then stays put.
        type: raw
        default: ""
      nvidia_driver_kernel_module:
        description: The kernel module. V(auto) follows the GPUs and the branch.
        type: str
        choices: [auto, open, proprietary]
        default: auto
      nvidia_driver_kernel_updates:
        description:
          - With V(follow) headers come with each new kernel, so that DKMS builds its module. V(hold) holds the kernel.
          - V(auto) follows where that gives a module, and holds otherwise.
        type: str
        choices: [auto, follow, hold]
        default: auto
      nvidia_driver_module_options:
        description: Options of the module C(nvidia) by name, or of another as C(nvidia_uvm.NAME).
        type: dict
        default: {}
      nvidia_driver_peermem:
        description: Whether to load C(nvidia-peermem). V(auto) does where InfiniBand can use it, or it is loaded.
        type: str
        choices: [auto, always, never]
        default: auto
      nvidia_driver_source:
        description:
          - Where a new driver comes from. V(distro) is Debian's, Ubuntu's or Amazon's own repository.
          - V(prebuilt) is Ubuntu's own with its signed kernel modules, which load under Secure Boot.
        type: str
        choices: [nvidia, distro, prebuilt]
        default: nvidia
      nvidia_driver_repo_url:
        description: NVIDIA's repository or a mirror of it, without the trailing C(debian12/x86_64).
        type: str
        default: https://developer.download.nvidia.com/compute/cuda/repos
      nvidia_driver_repo_fingerprint:
        description: The fingerprint of the repository's key, for a mirror that signs with its own. Empty is NVIDIA's.
        type: str
        default: ""
      nvidia_driver_proxy:
        description: An HTTP proxy for NVIDIA's repository, such as V(http://proxy:3128).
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
      nvidia_driver_allow_reset:
        description:
          - The GPUs may be reset to bring a stopped fabric manager back, if the host has no job, GPU container or GPU
            process.
        type: bool
        default: false
