---
- name: Apply namespaces and kinds
  kubernetes.core.k8s:
    definition: "{{ __eci_workload_decided['plan']['prerequisites'] }}"
    apply: true
  when: __eci_workload_decided['plan']['prerequisites'] | length > 0

- name: Apply the Secrets
  ansible.builtin.include_tasks: secrets.yml
  vars:
    __eci_workload_is_dry_run: false
  when: __eci_workload_pinned['secrets'] | length > 0

- name: Delete what must be replaced
  kubernetes.core.k8s:
    definition: "{{ __eci_workload_decided['plan']['delete'] }}"
    state: absent
    # By default a Job's pods would run on.
    delete_options:
      propagationPolicy: Background
    wait: true
    wait_sleep: 1
    wait_timeout: "{{ eci_workload_wait_timeout }}"
  when: __eci_workload_decided['plan']['delete'] | length > 0

- name: Apply the objects
  kubernetes.core.k8s:
    definition: "{{ __eci_workload_decided['plan']['apply'] }}"
    apply: true
  when: __eci_workload_decided['plan']['apply'] | length > 0

- name: Remove pins that no earlier apply wrote
  kubernetes.core.k8s:
    definition: "{{ __eci_workload_decided['plan']['patch'] }}"
    state: patched
    merge_type: [merge]
  when: __eci_workload_decided['plan']['patch'] | length > 0
