---
gpu_nodes:
  vars:
    nvidia_driver_version: 550.90.07
    gpufleet_ignored_gpus: [T400, "10de:128b"]
slurm_nodes:
  vars:
    nvidia_container_toolkit_engine: none
