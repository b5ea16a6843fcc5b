---
minor_changes:
  - gpu_health - the health check is installed without its comments and docstrings, so a release that changes only those is no drift.
