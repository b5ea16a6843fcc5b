---
minor_changes:
  - slurm_node - the plan finds what would keep jobs from a node or let them run wrongly, in ``topology.conf``,
    ``plugstack.conf``, and the scripts and plugins of ``slurm.conf``. A new node is refused, and one that is in the
    cluster gets a warning.
  - slurm_node - copies the controller's ``plugstack.conf`` once the node has its plugins. Its copies of that file,
    ``cgroup.conf`` and the like follow the controller's, on an idle node. A node's own version stays, with a warning.
  - slurm_node - warns where jobs are not confined to their GPUs, so the audit gives such a host the status ``warning``.
  - slurm_node - ``--check --diff`` shows the changes to ``slurm.conf``, and a new node's ``gres.conf``.
bugfixes:
  - A node whose Slurm name is not its short host name is now drained, audited and upgraded under that name, and
    ``static`` no longer gives it a second line.
  - slurm_node - a ``gres.conf`` that works is left alone, whatever its order, types, shared lines or encoding, and
    ``verify`` and ``static`` agree on it. A new node registers with the types of such a file, or with none.
  - slurm_node, upgrade_driver - ``Cores=``, ``CPUs=``, ``Links=`` and ``Flags=`` stay with their device when
    ``gres.conf`` is rewritten.
  - slurm_node - a GPU's type keeps the hyphens of its name, so that ``AutoDetect=nvml`` finds a Max-Q card.
