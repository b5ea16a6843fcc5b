---
# Optional: each serves one feature. Install them with ansible-galaxy collection install -r requirements-optional.yml
# This file is not named requirements.yml, since AWX would then ask Galaxy for them at each sync of the project.
collections:
  # run_eci_workload
  - name: kubernetes.core
    version: ">=6.2.0"
  # The dynamic inventories
  - name: amazon.aws
    version: ">=10.1.2"
  # configure_awx
  - name: awx.awx
    version: ">=24.6.1"
