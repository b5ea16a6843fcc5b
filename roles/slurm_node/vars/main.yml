---
__slurm_node_controller: "{{ slurm_node_controller or __slurm_node_fallback_controller | default('') }}"
