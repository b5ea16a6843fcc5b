---
__pcluster_capacity_slurm: "{{ pcluster_capacity_manage_slurm | bool }}"
__pcluster_capacity_named_head: "{{ pcluster_capacity_head_node or __pcluster_capacity_fallback_head | default('') }}"
__pcluster_capacity_head: "{{ __pcluster_capacity_named_head or pcluster_capacity_cluster_name ~ '-head-node' }}"
__pcluster_capacity_bought: "{{ __pcluster_capacity_purchase['capacity_reservation'] | default({}) }}"
__pcluster_capacity_offer: "{{ __pcluster_capacity_purchase['offering'] or {} }}"
__pcluster_capacity_answers:
  name: "{{ pcluster_capacity_block_name }}"
  instance_type: "{{ pcluster_capacity_block_instance_type }}"
  instance_count: "{{ pcluster_capacity_block_instance_count }}"
  duration_hours: "{{ pcluster_capacity_block_duration_hours }}"
  start_after: "{{ pcluster_capacity_block_start_after }}"
  start_before: "{{ pcluster_capacity_block_start_before }}"
  extend_to: "{{ pcluster_capacity_block_extend_to }}"
  max_total_price: "{{ pcluster_capacity_block_max_total_price }}"
  approved_offering: "{{ pcluster_capacity_approved_offering }}"
# The Slurm reservation in which slurm_head_node holds nodes.
__pcluster_capacity_leaving: gpufleet-leaving
__pcluster_capacity_reservations: "{{ __pcluster_capacity_slurm_state['reservations'] | map(attribute='name') | list }}"
__pcluster_capacity_to_reopen: >-
  {{ (__pcluster_capacity_closed + __pcluster_capacity_to_deactivate + __pcluster_capacity_slurm_state['closed']
      + ([__pcluster_capacity_leaving]
         if __pcluster_capacity_closed_nodes or __pcluster_capacity_leaving in __pcluster_capacity_reservations else []))
     | unique | list }}
# Well within the hold's lease of 600 seconds.
__pcluster_capacity_slice_seconds: 120
__pcluster_capacity_signals: /etc/gpufleet/signals
# A module would look for a relative path beside the playbook, which is inside the collection.
__pcluster_capacity_file: >-
  {{ pcluster_capacity_config_file if pcluster_capacity_config_file is match('[/~]|$') else pcluster_capacity_config_file | realpath }}
