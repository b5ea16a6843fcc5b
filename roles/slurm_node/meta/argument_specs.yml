---
argument_specs:
  main:
    short_description: Register a GPU host with an existing Slurm controller
    description:
      - Sets up munge and slurmd, writes gres.conf from the real devices, and registers the host as a dynamic node.
      - The controller is only read. What it lacks is reported as the lines to add.
    options:
      slurm_node_controller:
        description:
          - The host that runs slurmctld, as Ansible reaches it.
          - Required, except that the playbook C(site) falls back on the first host of the group C(slurm_controller).
        type: str
        default: ""
      slurm_node_registration:
        description: How the controller learns of the node.
        type: str
        choices: [dynamic]
        default: dynamic
      slurm_node_features:
        description: The node's features. Unset keeps those that it has.
        type: list
        elements: str
      slurm_node_real_memory:
        description: RealMemory in MiB. V(0) is 98% of the host's memory, or the registered figure while that is 90% or more.
        type: int
        default: 0
      slurm_node_munge_key:
        description: The munge key in base64, for when Ansible cannot read the controller's. Keep it in a vault.
        type: str
        default: ""
        no_log: true
