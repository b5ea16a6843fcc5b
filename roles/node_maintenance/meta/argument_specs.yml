---
argument_specs:
  main:
    short_description: Drain or resume GPU nodes on Slurm and ECS
    version_added: 1.2.0
    description:
      - Stops no job and no standalone task, and leaves someone else's drain as it is.
    options:
      node_maintenance_state:
        description: >-
          The playbooks set it themselves.
        type: str
        choices: [drained, resumed]
        default: drained
      node_maintenance_reason:
        description: >-
          One line, which the scheduler shows.
        type: str
        default: maintenance
      node_maintenance_timeout:
        description: >-
          Seconds to wait for the nodes to empty. After that the run fails and the drains stay. 0 drains without
          waiting.
        type: int
        default: 3600
      node_maintenance_force:
        description: >-
          Also end someone else's drain, and resume a node that fails its health check. A node that Slurm has down is
          resumed if it is healthy.
        type: bool
        default: false
      node_maintenance_override_drain:
        description: >-
          Also end someone else's drain, and resume a node that Slurm has down. The health check still counts.
        type: bool
        default: false
      node_maintenance_skip_health_check:
        description: >-
          Resume a node that fails its health check. Someone else's drain still stays.
        type: bool
        default: false
      node_maintenance_repaired:
        description: >-
          The nodes were repaired without a reboot, so faults that the kernel has logged until now no longer count.
        type: bool
        default: false
      node_maintenance_allow_terminate:
        description: >-
          Drain on AWS ParallelCluster, which terminates a drained node.
        type: bool
        default: false
      node_maintenance_profile:
        description: >-
          For ECS, a profile in the AWS config files of the machine that runs Ansible.
        type: str
        default: ""
