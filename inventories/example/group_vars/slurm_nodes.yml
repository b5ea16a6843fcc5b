---
slurm_node_controller: head01
