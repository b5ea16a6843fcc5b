---
# A failure here is judged by each node's plan: an image, or a node that has its config, needs no answer.
- name: Ask the controller, once for all its nodes  # noqa: run-once[task]
  gpufleet.cluster.slurm_controller_info:
  delegate_to: "{{ item }}"
  loop: "{{ [__slurm_node_controller] | select | list }}"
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
  when: __slurm_node_controller not in ['', __slurm_node_first['results'][0]['item'] | default('')]

- name: State the request
  ansible.builtin.set_fact:
    # An earlier use of the role in this run may have left these.
    __slurm_node_asks: {}
    __slurm_node_defined: {}
    __slurm_node_request:
      controller: "{{ __slurm_node_controller }}"
      registration: "{{ slurm_node_registration }}"
      # An INI inventory can leave a value empty, but cannot make it null.
      configless: "{{ omit if slurm_node_configless in [none, ''] else slurm_node_configless }}"
      features: "{{ slurm_node_features }}"
      partitions: "{{ slurm_node_partitions }}"
      shards: "{{ omit if slurm_node_shards in [none, ''] else slurm_node_shards }}"
      initial_state: "{{ slurm_node_initial_state }}"
      real_memory: "{{ slurm_node_real_memory | default(0, true) }}"
      answer:
        controller: "{{ __slurm_node_answer['controller'] | default({}) }}"
        problem: "{{ __slurm_node_answer['msg'] | default('') }}"
  vars:
    __slurm_node_answer: >-
      {{ __slurm_node_first['results'][0] | default({}) if __slurm_node_own is skipped else __slurm_node_own }}
