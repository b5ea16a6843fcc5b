---
minor_changes:
  - >-
    use_capacity_block, release_capacity_block, set_pcluster_fleet_state - each ends with a summary of the block, the price,
    the account, the queues and the fleet, also in check mode. A run says beforehand when the whole fleet will stop.
  - ec2_capacity_block, pcluster_fleet, eci_manifest - the new result ``summary`` has lines for people to read.
  - >-
    pcluster_fleet - a stop prices the time left of the blocks that it leaves idle, if the credentials have
    ``ssm:GetParametersByPath``. The module now asks STS for the account.
  - deploy_ecs_cluster, run_eci_workload, configure_awx - they print their result as lines of text.
