---
# A node that the tests join themselves.
slurm_nodes:
  hosts:
    gpu4:
      slurm_node_controller: controller
      slurm_node_registration: static
      nvidia_container_toolkit_engine: none
