---
# The node judges a failure: one whose slurmd was stopped must get it back, whatever became of the controller.
- name: Fetch slurm.conf and the munge key from the controller
  gpufleet.cluster.node_components:
    step: read_secrets
  delegate_to: "{{ __node_plan['controller'] }}"
  # sshd allows ten sessions on one connection.
  throttle: 8
  no_log: true
  ignore_unreachable: true
  failed_when: false
  register: __slurm_files
