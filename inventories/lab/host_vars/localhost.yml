---
pcluster_capacity_cluster_name: lab
pcluster_capacity_block:
  name: llm
  instance_type: p5.48xlarge
  instance_count: 2
  duration_hours: 48
  max_total_price: 5000
pcluster_capacity_queues:
  train: 2
