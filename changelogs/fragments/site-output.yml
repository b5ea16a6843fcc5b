---
minor_changes:
  - The callback ``gpufleet.cluster.summary`` shows only plans, progress and results.
  - site - a plan is printed once for all hosts that share it, with what disturbs work first, and ends in a summary. Diffs leave
    out signing keys and the collection's own scripts.
  - site - ``--tags``, ``--skip-tags`` and the variable ``gpufleet_roles`` choose roles. Tags that leave no role fail the run.
  - site - a node goes from bare to registered in three module runs, and each host costs the controller less CPU.
  - An unknown variable with one of the collection's prefixes gets a warning with the nearest name, as do the variables of
    NVIDIA's roles and DeepOps.
  - An inventory that has ``slurm_nodes`` or ``ecs_nodes`` needs no group ``gpu_nodes``.
  - The collection no longer contains symbolic links.
