---
ancestor: null
releases:
  1.0.0:
    release_date: "2026-12-25"
    changes:
      release_summary: The playbook ``site`` takes Debian hosts from bare to running Slurm GPU jobs.
      major_changes:
        - Roles ``nvidia_driver``, ``nvidia_container_toolkit`` and ``slurm_node``.
        - Modules ``nvidia_gpu_facts``, ``docker_runtime``, ``slurm_node_info`` and ``slurm_node_state``.
        - Filter ``nvidia_driver_for``.
  1.1.0:
    release_date: "2026-12-25"
    changes:
      release_summary: The playbook ``use_capacity_block`` buys a Capacity Block and puts it behind the queues of an AWS ParallelCluster, and ``site`` sets up Amazon ECS hosts.
      major_changes:
        - Playbooks ``use_capacity_block``, ``release_capacity_block`` and ``set_pcluster_fleet_state``, with the role ``pcluster_capacity``.
        - Modules ``ec2_capacity_block``, ``ec2_capacity_block_offering_info``, ``ec2_capacity_reservation`` and ``ec2_capacity_reservation_info``.
        - Modules ``pcluster_cluster``, ``pcluster_cluster_info``, ``pcluster_config_queue`` and ``pcluster_fleet``.
        - Modules ``slurm_partition`` and ``slurm_reservation``.
        - Playbooks ``deploy_ecs_cluster`` and ``check_task_fit``, with the roles ``ecs_gpu_cluster`` and ``ecs_task_fit``.
        - Role ``ecs_agent``, which ``site`` runs on the group ``ecs_nodes``.
        - Modules ``ecs_agent_config``, ``ecs_container_instance`` and ``ecs_task_fit_info``, and the filter ``ecs_user_data``.
