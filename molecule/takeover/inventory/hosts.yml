---
# On top of the inventory of the scenario `upgrade`.
slurm_nodes:
  hosts:
    gpu1:
      slurm_node_registration: static
