---
all:
  children:
    slurm_controller:
      hosts:
        controller:
    gpu_nodes:
      children:
        slurm_nodes:
          hosts:
            gpu1:
            gpu2:
      vars:
        nvidia_driver_cuda_version: "12.4"
        slurm_node_controller: controller
