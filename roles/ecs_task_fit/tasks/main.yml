---
- name: Check that a task and one place for it are named
  ansible.builtin.fail:
    msg: >-
      The task or its place is missing, or several places are named.
      Set ecs_task_fit_file, and one of ecs_task_fit_instance_type, ecs_task_fit_cluster and ecs_task_fit_host.
  when: not ecs_task_fit_file or [ecs_task_fit_instance_type, ecs_task_fit_cluster, ecs_task_fit_host] | select | list | length != 1

- name: Count the copies that fit
  gpufleet.cluster.ecs_task_fit_info:
    region: "{{ ecs_task_fit_region or omit }}"
    profile: "{{ ecs_task_fit_profile or omit }}"
    task_definition_file: "{{ ecs_task_fit_file | expanduser | realpath if ecs_task_fit_file else omit }}"
    instance_type: "{{ ecs_task_fit_instance_type or omit }}"
    cluster: "{{ ecs_task_fit_cluster or omit }}"
    host: "{{ ecs_task_fit_host or omit }}"
    count: "{{ ecs_task_fit_count or omit }}"
    gpu_sharing: "{{ ecs_task_fit_gpu_sharing or omit }}"
    reserved_memory: "{{ ecs_task_fit_reserved_memory }}"
    eni_trunking: "{{ omit if ecs_task_fit_eni_trunking in [none, ''] else ecs_task_fit_eni_trunking }}"
  register: __ecs_task_fit_answer

- name: Pass the answer on to later AWX jobs
  ansible.builtin.set_stats:
    aggregate: false
    data:
      ecs_task_fit_task_count: "{{ __ecs_task_fit_answer['task_count'] }}"

- name: Print the answer
  ansible.builtin.debug:
    msg: "{{ [__ecs_task_fit_headline] + __ecs_task_fit_answer['advice'] }}"
  vars:
    __ecs_task_fit_headline: >-
      Copies that fit: {{ __ecs_task_fit_answer['task_count'] }}{{
        ', limited by ' ~ __ecs_task_fit_answer['limited_by'] | join(' and ') if __ecs_task_fit_answer['limited_by'] else '' }}.{{
        ' The memory of this type is an estimate.' if __ecs_task_fit_answer['estimated'] else '' }}
  failed_when: ecs_task_fit_count | string | length > 0 and not __ecs_task_fit_answer['fits']
