bugfixes:
  - nvidia_gpu_health_info - a GPU whose values read ``Unknown Error`` or another error text is the error ``gpu_crashed``. It was healthy.
  - nvidia_gpu_facts - ``ready`` is false for a GPU that is lost, has crashed, needs a reset or has an unhealthy fabric,
    so ``site`` no longer registers it. An error text is no longer returned as a name or UUID.
  - nvidia_gpu_health_info - reads the fabric's health, ``drain_and_reset_recommended``, and the kernel's messages about a
    required reset or failed NVLink discovery that come with no Xid.
  - nvidia_gpu_health_info - warns of NVLinks that are down on a host with no switch, and of a corrupt infoROM.
  - nvidia_gpu_health_info - Xids 167, 169, 171 to 173 and 175 are errors. Xid 74 is none if it has only harmless bits.
    The lines of one SXid are one finding, and no advice says that jobs can go on beside an error.
  - nvidia_gpu_health_info - a DCGM test that fails with the severity triage is an error, a graphics process is not,
    and the findings of DCGM 4.5 are listed once.
  - gpu_health - a sick node drains even if its maintenance record or the check's own state is damaged.
  - nvidia_gpu_health_info - a host is not healthy if the output of ``nvidia-smi`` cannot be read, or if a diagnostic was asked
    for and did not run. Neither drains a node.
