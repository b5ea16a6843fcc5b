---
slurm_node_controller: ""
slurm_node_registration: dynamic
slurm_node_features: null
slurm_node_real_memory: 0
slurm_node_munge_key: ""
