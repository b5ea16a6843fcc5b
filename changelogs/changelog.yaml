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
