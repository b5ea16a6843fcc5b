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
  - >-
    nvidia_driver - loads ``nvidia_uvm``, creates ``/dev/nvidia-uvm`` now and at each boot, and verifies that CUDA starts.
    A host that is set up already gets the unit ``gpufleet-nvidia-uvm``, with no restart and no daemon-reload.
  - >-
    nvidia_driver, upgrade_driver - a fabric manager that has stopped under the loaded driver is no longer just started,
    which broke NCCL until a reboot. The health check no longer advises that either.
minor_changes:
  - nvidia_driver - ``nvidia_driver_allow_reset`` lets an idle host's GPUs be reset to bring fabric manager back.
  - >-
    resume_nodes - ``node_maintenance_override_drain`` and ``node_maintenance_skip_health_check`` each do one half of
    ``node_maintenance_force``.
