---
minor_changes:
  - >-
    The variable ``gpufleet_ignored_gpus`` leaves cards out of the driver's choice, Slurm, ECS, the health checks, the
    audit and upgrades. It takes PCI addresses, UUIDs, models and PCI ids.
  - nvidia_gpu_facts, nvidia_gpu_health_info - the option ``ignored_gpus`` does the same for one task.
  - The plan warns of a display card beside compute cards, and says how to ignore it.
