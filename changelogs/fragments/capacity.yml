---
bugfixes:
  - >-
    ec2_capacity_block, ec2_capacity_reservation - a name that differs from an existing one only in case, spaces or
    dashes no longer buys a second time. Those that are already owned are still adopted by their exact names.
  - >-
    ec2_capacity_block - a past ``start_after`` that would fit a year later stops a purchase. Other past dates get a
    warning.
  - Dates - ``2027-01-04+01:00`` is midnight in that zone, and ``2027-1-4`` and ``2027/01/04`` are accepted.
  - ec2_capacity_reservation - a ``cancelling`` reservation is still billed, and no longer counts as ended.
  - >-
    use_capacity_block, release_capacity_block - a lower count or a removed block closes and waits for only the nodes
    that go, and not their whole queue.
  - >-
    use_capacity_block, release_capacity_block - a block's end is guarded before the update that puts
    ``QueueUpdateStrategy`` back, and that update waits until no compute node is starting.
  - use_capacity_block - a queue that is repointed to a block gets EFA as a new queue does, or a warning that says why not.
minor_changes:
  - >-
    use_capacity_block - the plan warns of overlapping blocks, of gaps between blocks and of a block that another cluster
    uses, with the money. To find other clusters it needs ``cloudformation:ListStacks``, and ``DescribeStacks`` on all stacks.
  - ec2_capacity_block - offers that exist only in another zone, or are cheaper there, are named.
  - >-
    ec2_capacity_reservation - it returns the ``cost`` a month, takes a ceiling in ``max_monthly_cost``, and warns that
    capacity that is given up may not come back. The cost needs ``pricing:GetProducts``.
  - release_capacity_block - ``pcluster_capacity_release_instance_type`` moves queues to on-demand or spot of another type.
  - >-
    pcluster_fleet - a stop names the blocks and reservations that stay paid for. That needs ``s3:GetObjectVersion`` and
    ``ec2:DescribeCapacityReservations``.
  - A block that EC2 reports as ``unavailable`` gets a warning.
