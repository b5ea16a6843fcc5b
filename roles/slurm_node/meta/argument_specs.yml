---
argument_specs:
  main:
    short_description: Register a GPU host with an existing Slurm controller
    description:
      - Sets up munge and slurmd, describes the real devices, and registers the host as a dynamic or static node.
      - Only static registration writes on the controller. What else it lacks is reported as the lines to add.
    options:
      slurm_node_controller:
        description:
          - The host that runs slurmctld, as Ansible reaches it.
          - Required, except that the playbook C(site) falls back on the first host of the group C(slurm_controller).
        type: str
        default: ""
      slurm_node_registration:
        description:
          - How the controller learns of the node. V(dynamic) only reads the controller.
          - V(static) writes the node's line in an included file there, and reconfigures or restarts slurmctld.
          - V(verify) writes nothing anywhere, and fails with the lines that are wrong or missing.
        type: str
        choices: [dynamic, static, verify]
        default: dynamic
      slurm_node_configless:
        description: Whether slurmd gets its config from the controller. Unset keeps what the node does.
        type: raw
      slurm_node_partitions:
        description: Partitions that must take the node. Static registration creates those that do not exist.
        type: list
        elements: str
      slurm_node_shards:
        description: Shards for each GPU, at most 1024. V(0) removes them, and unset keeps them.
        type: raw
      slurm_node_initial_state:
        description: V(drained) keeps a new node from jobs until it is resumed. It does nothing to one that has joined.
        type: str
        choices: [idle, drained]
        default: idle
      slurm_node_features:
        description: The node's features. Unset keeps those that it has.
        type: list
        elements: str
      slurm_node_real_memory:
        description: RealMemory in MiB. V(0) is 98% of the host's memory, or the registered figure while that is 90% or more.
        type: raw
        default: 0
      slurm_node_munge_key:
        description: The munge key in base64, for when Ansible cannot read the controller's. Keep it in a vault.
        type: str
        default: ""
        no_log: true
