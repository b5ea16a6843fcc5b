---
__pcluster_capacity_slurm: "{{ pcluster_capacity_manage_slurm | bool }}"
__pcluster_capacity_named_head: "{{ pcluster_capacity_head_node or __pcluster_capacity_fallback_head | default('') }}"
__pcluster_capacity_head: "{{ __pcluster_capacity_named_head or pcluster_capacity_cluster_name ~ '-head-node' }}"
__pcluster_capacity_bought: "{{ __pcluster_capacity_purchase['capacity_reservation'] | default({}) }}"
__pcluster_capacity_signals: /etc/gpufleet/signals
# A module would look for a relative path beside the playbook, which is inside the collection.
__pcluster_capacity_file: >-
  {{ pcluster_capacity_config_file if pcluster_capacity_config_file is match('[/~]|$') else pcluster_capacity_config_file | realpath }}
