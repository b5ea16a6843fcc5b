---
argument_specs:
  main:
    short_description: Put a Capacity Block behind the queues of a ParallelCluster, or take it out
    description:
      - Runs on the host that has the AWS credentials, and reaches the head node from there.
      - Everything that can be checked is checked before a block is bought.
    options:
      pcluster_capacity_action:
        description: V(use), V(release) or V(fleet). Each playbook sets its own.
        type: str
        choices: [use, release, fleet]
        default: use
      pcluster_capacity_cluster_name:
        description: The cluster. Required.
        type: str
        default: ""
      pcluster_capacity_region:
        description: Unset, it is the file's, the environment's or the profile's.
        type: str
        default: ""
      pcluster_capacity_profile:
        description: A profile in the AWS config files.
        type: str
        default: ""
      pcluster_capacity_block:
        description: The options of M(gpufleet.cluster.ec2_capacity_block), but for those about waiting and credentials.
        type: dict
        default: {}
      pcluster_capacity_block_name:
        description: Overrides C(name) in the block, for a survey. If that names another block, none of it is used.
        type: str
        default: ""
      pcluster_capacity_block_instance_type:
        description: Overrides C(instance_type) in the block.
        type: str
        default: ""
      pcluster_capacity_block_instance_count:
        description: Overrides C(instance_count) in the block.
        type: raw
        default: ""
      pcluster_capacity_block_duration_hours:
        description: Overrides C(duration_hours) in the block.
        type: raw
        default: ""
      pcluster_capacity_block_start_after:
        description: Overrides C(start_after) in the block.
        type: raw
        default: ""
      pcluster_capacity_block_start_before:
        description: Overrides C(start_before) in the block.
        type: raw
        default: ""
      pcluster_capacity_block_extend_to:
        description: Overrides C(extend_to) in the block.
        type: raw
        default: ""
      pcluster_capacity_block_max_total_price:
        description: Overrides C(max_total_price) in the block.
        type: raw
        default: ""
      pcluster_capacity_approved_offering:
        description: >-
          Pay only for this offer, which a run in check mode passes on under this name.
          An empty mapping allows no payment. Unset, any offer within the price will do.
        type: dict
      pcluster_capacity_queues:
        description: Names of queues to counts of instances. One name alone takes the whole block. A release moves only these.
        type: raw
        default: {}
      pcluster_capacity_config_file:
        description: A file to edit and apply, from where Ansible was run. Unset, the cluster's stored config is edited.
        type: str
        default: ""
      pcluster_capacity_like_queue:
        description: The queue that a new one is made after. Unset, it is the first.
        type: str
        default: ""
      pcluster_capacity_subnet_id:
        description: The subnet of the queues, where their own is not in the block's zone.
        type: str
        default: ""
      pcluster_capacity_efa:
        description: Whether nodes get EFA. Unset, those of a new or repointed queue do if their type has it.
        type: raw
      pcluster_capacity_custom_ami:
        description: The image of the queues.
        type: str
        default: ""
      pcluster_capacity_gpu_health_checks:
        description: Whether ParallelCluster checks the GPUs before each job.
        type: raw
      pcluster_capacity_default_time:
        description: The time limit of a job that names none, in quotes. Unset, a queue with no limit gets a day, or half the block if that is less.
        type: raw
        default: ""
      pcluster_capacity_signal:
        description: Signal the jobs that will overrun, as in V(USR1@900) or V(B:USR1@900). Unset keeps the setting, and V(none) removes it.
        type: str
        default: ""
      pcluster_capacity_release_to:
        description: Where a release moves the queues. Required for it.
        type: str
        choices: ["", block, ondemand, spot, inactive, removed]
        default: ""
      pcluster_capacity_release_instance_type:
        description: The instance type of queues that are released to V(ondemand) or V(spot). Unset, they keep the block's.
        type: str
        default: ""
      pcluster_capacity_next_block:
        description: The name or id of the block to move to.
        type: str
        default: ""
      pcluster_capacity_fleet_state:
        description: Required to set the fleet's state.
        type: str
        choices: ["", running, stopped]
        default: ""
      pcluster_capacity_allow_repoint:
        description: A queue may give up its nodes for the block, once their jobs have finished.
        type: bool
        default: false
      pcluster_capacity_allow_fleet_stop:
        description: The whole fleet may stop for the update, once all jobs have finished. It includes the consent to repoint.
        type: bool
        default: false
      pcluster_capacity_allow_terminate:
        description: Nodes may be terminated without waiting for their jobs, to stop the fleet or where the head node is not used.
        type: bool
        default: false
      pcluster_capacity_restart_protected:
        description: A PROTECTED fleet may be started.
        type: bool
        default: false
      pcluster_capacity_manage_slurm:
        description: Use the head node, over SSH with sudo. Without it nothing guards the block's end, and no job is waited for.
        type: bool
        default: true
      pcluster_capacity_head_node:
        description: The head node as Ansible reaches it. Unset, it is the first of the group C(slurm_controller), or else found in AWS.
        type: str
        default: ""
      pcluster_capacity_job_timeout:
        description: Seconds to wait for the jobs of a closed queue or node. Then the run fails, and reopens it.
        type: int
        default: 3600
      pcluster_capacity_wait_timeout:
        description: Seconds to wait for each of the payment, the update, the fleet and starting nodes.
        type: int
        default: 3600
      pcluster_capacity_executable:
        description: The C(pcluster) of the cluster's version.
        type: str
        default: pcluster
      pcluster_capacity_suppress_validators:
        description: As C(pcluster) takes them.
        type: list
        elements: str
        default: []
