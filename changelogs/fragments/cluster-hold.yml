---
bugfixes:
  - >-
    use_capacity_block, release_capacity_block - a closed queue stays closed until the stack and the fleet are stable and
    the replaced nodes are gone. It used to reopen after a timeout or with expired credentials, and a job could then start
    on a node that was terminated.
  - >-
    use_capacity_block, release_capacity_block, set_pcluster_fleet_state, pcluster_cluster, pcluster_fleet - one run at a
    time holds a cluster. A second run fails and names the holder, and a killed run's hold is taken over once its update
    has ended. For this, ``pcluster_fleet`` needs ``ssm:GetParameter`` and ``ssm:PutParameter``. Without them it warns and
    works as before.
  - >-
    use_capacity_block, release_capacity_block - a block's end is guarded before a stopped fleet is started, and by the run
    that reopens the queues after a kill.
  - >-
    slurm_partition - ``state=reopened`` without ``name`` leaves the partitions closed that a capacity playbook closed for
    an update.
