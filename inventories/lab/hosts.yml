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
            slurm_node_controller: controller
        ecs_nodes:
          hosts:
            ecs1:
      vars:
        ecs_agent_cluster: dev
        nvidia_driver_cuda_version: "12.4"
