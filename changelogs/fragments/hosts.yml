---
minor_changes:
  - The variable ``gpufleet_hosts`` takes Slurm's ranges, such as ``gpu[01-04,07]``.
bugfixes:
  - audit_fleet, upgrade_driver, drain_nodes, resume_nodes - a name or a pattern that matched no host, or a limit outside the
    playbook's hosts, was skipped and the run succeeded. The run now fails before it starts. ``site`` and an empty fleet warn.
  - The playbooks that run on localhost did nothing and succeeded under a limit that left it out. They now fail.
  - A ``gpufleet_hosts`` of only commas or spaces, or a limit file with no names, stood for all hosts. Both are now refused.
