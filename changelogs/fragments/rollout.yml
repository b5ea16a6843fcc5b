---
minor_changes:
  - >-
    upgrade_driver - the nodes that are being changed are asked side by side, with one module run each in a round.
  - >-
    upgrade_driver - the plan has one row for all hosts that share it, and those that need a reboot come first.
  - >-
    upgrade_driver, drain_nodes and resume_nodes - progress is printed only when it changes. A wait names the job with its
    user and the end of its time limit, or the ECS task with its service. No result is hidden by ``no_log`` any more.
bugfixes:
  - >-
    upgrade_driver - a run that has stalled for longer than its hold lasts no longer resumes a node before it has renewed
    that hold.
