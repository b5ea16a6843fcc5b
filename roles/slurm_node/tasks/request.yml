---
- name: Require a controller
  ansible.builtin.fail:
    msg: Set slurm_node_controller to the host that runs slurmctld. Nothing was changed.
  when: __slurm_node_controller | length == 0

# A failure here is judged by each node's plan: a node that has its config can do without the answer.
- name: Ask the controller, once for all its nodes  # noqa: run-once[task]
  gpufleet.cluster.slurm_controller_info:
  delegate_to: "{{ item }}"
  loop: ["{{ __slurm_node_controller }}"]
  run_once: true
  ignore_unreachable: true
  ignore_errors: true
  register: __slurm_node_first

- name: Ask this node's controller, if it is another
  gpufleet.cluster.slurm_controller_info:
  delegate_to: "{{ __slurm_node_controller }}"
  throttle: 8
  ignore_unreachable: true
  ignore_errors: true
  register: __slurm_node_own
  when: __slurm_node_first['results'][0]['item'] != __slurm_node_controller

- name: State the request
  ansible.builtin.set_fact:
    __slurm_node_request:
      controller: "{{ __slurm_node_controller }}"
      registration: "{{ slurm_node_registration }}"
      features: "{{ slurm_node_features }}"
      real_memory: "{{ slurm_node_real_memory }}"
      answer:
        controller: "{{ __slurm_node_answer['controller'] | default({}) }}"
        problem: "{{ __slurm_node_answer['msg'] | default('') }}"
  vars:
    __slurm_node_answer: "{{ __slurm_node_first['results'][0] if __slurm_node_own is skipped else __slurm_node_own }}"
