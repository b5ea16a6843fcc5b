---
- name: Name and order the objects
  gpufleet.cluster.eci_workload_plan:
    definitions: "{{ __eci_workload_pinned['definitions'] }}"
    namespace: "{{ eci_workload_namespace or omit }}"
    resubmit: "{{ eci_workload_resubmit | bool }}"
  register: __eci_workload_ready

- name: Read the Pods, Jobs and Workflows that are there
  kubernetes.core.k8s_info:
    api_version: "{{ item['apiVersion'] }}"
    kind: "{{ item['kind'] }}"
    namespace: "{{ item['metadata']['namespace'] }}"
    name: "{{ item['metadata']['name'] }}"
  loop: "{{ __eci_workload_ready['look_up'] }}"
  loop_control:
    label: "{{ item['kind'] }}/{{ item['metadata']['name'] }}"
  register: __eci_workload_live

- name: Ask the cluster in a dry run
  kubernetes.core.k8s:
    definition: "{{ __eci_workload_ready['dry_run'] }}"
    apply: true
    continue_on_error: true
  check_mode: true
  diff: false
  changed_when: false
  when: __eci_workload_ready['dry_run'] | length > 0
  register: __eci_workload_dry_run

- name: Decide what to apply
  gpufleet.cluster.eci_workload_plan:
    definitions: "{{ __eci_workload_ready['objects'] }}"
    answers: "{{ __eci_workload_ready['dry_run'] and __eci_workload_dry_run['result'].get('results', [__eci_workload_dry_run]) }}"
    live: "{{ __eci_workload_live['results'] | map(attribute='resources') | flatten(1) }}"
    allow_replace: "{{ eci_workload_allow_replace | bool }}"
  register: __eci_workload_decided

- name: Show the plan
  ansible.builtin.debug:
    msg: "{{ __eci_workload_decided['summary'] }}"

- name: Try the Secrets in a dry run
  ansible.builtin.include_tasks: secrets.yml
  vars:
    __eci_workload_is_dry_run: true
  when: __eci_workload_pinned['secrets'] | length > 0
