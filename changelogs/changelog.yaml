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
  1.2.0:
    release_date: "2026-12-26"
    changes:
      release_summary: The node roles run on Amazon Linux, RHEL and its kin, and Ubuntu, on NVSwitch machines and on image builders. ``run_eci_workload`` pins GPU workloads on Alibaba Cloud ECI, ``audit_fleet`` shows drift and GPU faults, sick nodes drain themselves, and ``upgrade_driver`` changes a fleet's driver under running jobs.
      major_changes:
        - Roles ``nvidia_driver``, ``nvidia_container_toolkit`` and ``slurm_node`` support Amazon Linux 2023, RHEL, Rocky and AlmaLinux 8 to 10, and Ubuntu 22.04 and 24.04. ECS hosts on these get their driver installed and held, not only checked.
        - Role ``nvidia_driver`` has CUDA toolkits, forward compatibility, ``nvlsm`` and IMEX, module options, ``nvidia-peermem``, kernel holds, a proxy, image builds and ``absent``.
        - Playbook ``run_eci_workload``, with the role ``eci_workload``, and the module ``eci_manifest``.
        - Playbook ``audit_fleet``, with the role ``gpu_audit``, and the module ``nvidia_gpu_health_info``.
        - Role ``gpu_health``. ``site`` now installs it, so a node with a GPU fault drains itself. Set ``gpu_health_action`` to ``report``, or ``gpu_health_state`` to ``absent``, to keep that off.
        - Playbooks ``upgrade_driver``, ``drain_nodes`` and ``resume_nodes``, with the roles ``driver_upgrade`` and ``node_maintenance``.
        - Role ``slurm_node`` has static registration, ``verify``, configless, shards, partitions and burn-in, and joins a Slurm that the site installed.
        - Playbook ``configure_awx``, with the role ``awx_config``, and an execution environment.
      minor_changes:
        - nvidia_driver - the kernel is held where an update would leave it without a module, as with a ``.run`` driver that DKMS does not build.
        - nvidia_driver - an install from a source with ``trusted=yes``, or under Secure Boot with no enrolled key, is refused before any change.
        - ecs_gpu_cluster - the instances' role may list the cluster's instances, so the next run updates an existing stack. No instance is replaced for it.
        - ec2_capacity_block - the option ``approved_offering``.
        - pcluster_capacity - a block can be given in flat variables, and a payment can be held to an approved offer.
        - slurm_node_state - a drain takes over that of an upgrade.
        - site - fewer tasks on each host.
        - Example inventories for ECS, ParallelCluster and ``ansible-pull``.
        - slurm_node - a missing SlurmUser is created with the controller's uid.
      bugfixes:
        - nvidia_gpu_facts - an NVSwitch host whose fabric manager does not run is not ``ready``.
        - nvidia_gpu_facts - markup characters in a process's name do not make the report of nvidia-smi unreadable.
        - nvidia_driver - NVSwitches that are passed through to a guest bring no fabric manager.
        - slurm_node - on Slurm 22.05, a node on which a prolog or epilog pattern matches nothing is refused, since it would fail its jobs.
        - The playbooks print no deprecation warning on ansible-core 2.16.
        - ecs_gpu_cluster - a run with ``ecs_gpu_cluster_tasks`` unset is refused where the sample would replace the cluster's own services. An empty list still removes them.
        - A refusal names the playbook's variable to set, not only the module's option.
        - A value of the wrong type in one of the collection's JSON files on a host is named, and no longer misread.
        - slurm_node - the search for Slurm's NVML plugin stays within slurmd's own installation, and no longer lists the folders of shared file systems.
        - slurm_node - a warning of Slurm about its config, such as of an empty included file, no longer fails a node that is not yet registered.
        - pcluster_config_queue - an error about a duplicate key does not quote its values.
