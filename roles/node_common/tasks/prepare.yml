---
- name: Check the variables' names  # noqa: run-once[task]
  gpufleet.cluster.node_components:
    step: check_variables
  run_once: true
  register: __node_variables

# Each node's plan judges a failure: an image, or a node that has its config, needs no answer.
- name: Read the Slurm controller  # noqa: run-once[task]
  gpufleet.cluster.node_components:
    step: read_controller
  delegate_to: "{{ item }}"
  loop: "{{ __node_variables['controllers'] }}"
  run_once: true
  ignore_unreachable: true
  # Without this, run_once ends the play when the controller is unreachable.
  ignore_errors: true
  failed_when: false
  register: __slurm_controllers
