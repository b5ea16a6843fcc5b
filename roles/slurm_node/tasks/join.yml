---
- name: Fetch slurm.conf and the munge key from the controller
  gpufleet.cluster.slurm_controller_info:
    secrets: true
  delegate_to: "{{ __slurm_node_controller }}"
  # sshd allows ten sessions on one connection.
  throttle: 8
  no_log: true
  register: __slurm_node_shared
  # A node whose slurmd was stopped for the controller's change must get it back, whatever became of the controller.
  ignore_errors: "{{ __slurm_node_second_visit | default(false) }}"
  ignore_unreachable: "{{ __slurm_node_second_visit | default(false) }}"
  when: __slurm_node_fetches | default(true) | bool

- name: Register the node, and wait until the controller shows it valid
  gpufleet.cluster.slurm_node_join:
    request: "{{ __slurm_node_request }}"
    shared: "{{ __slurm_node_shared['controller'] | default({}) }}"
    munge_key: "{{ slurm_node_munge_key | default('', true) }}"
    second_visit: "{{ __slurm_node_second_visit | default(false) }}"
    refusal: "{{ __slurm_node_refusal | default('') }}"
  register: __slurm_node_joined
