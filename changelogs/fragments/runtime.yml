---
bugfixes:
  - >-
    nvidia_driver - the PCI bus decides which NVLink fabric a host has. The B200 ``0x2909``, the GB300 ``0x31c3`` and
    boards newer than the collection now get fabric manager or IMEX.
  - The error for an unquoted version such as ``12.10`` offers both ``"12.1"`` and ``"12.10"``.
  - >-
    resume_nodes - a healthy node that Slurm has ``down``, as after an unexpected reboot, returns with
    ``node_maintenance_force``. Without it the way out is named at once.
  - upgrade_driver - the plan and the result show a change between the proprietary and the open kernel module.
  - upgrade_driver - a CDI spec keeps its device names and hooks. One that nvidia-ctk cannot make again is refused in the plan.
minor_changes:
  - >-
    resume_nodes - ``node_maintenance_override_drain`` and ``node_maintenance_skip_health_check`` each do one half of
    ``node_maintenance_force``.
