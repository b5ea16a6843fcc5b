---
# Secrets have tasks of their own, so that only those need no_log. Such a task must have no loop, whose items print as censored.
- name: Read the Secrets
  gpufleet.cluster.eci_workload_plan:
    secrets_from: "{{ __eci_workload_src }}"
    dest: "{{ __eci_workload_dest or omit }}"
    namespace: "{{ eci_workload_namespace or omit }}"
  no_log: true
  failed_when: false
  register: __eci_workload_secrets

- name: Check that they could be read
  ansible.builtin.fail:
    msg: "{{ __eci_workload_secrets['msg'] }}"
  when: "'objects' not in __eci_workload_secrets"

- name: Send the Secrets
  kubernetes.core.k8s:
    definition: "{{ __eci_workload_secrets['objects'] }}"
    apply: true
    continue_on_error: true
  check_mode: "{{ __eci_workload_is_dry_run }}"
  diff: false
  no_log: true
  changed_when: __eci_workload_sent['changed'] and (ansible_check_mode or not __eci_workload_is_dry_run)
  register: __eci_workload_sent

- name: Check that the cluster accepts each Secret
  ansible.builtin.fail:
    msg: >-
      The cluster refuses Secret/{{ __eci_workload_secrets['objects'][item]['metadata']['name'] }}:
      {{ __eci_workload_reason }}. Its answer could quote the Secret, so it is left out.
  vars:
    __eci_workload_answer: "{{ __eci_workload_sent['result'].get('results', [__eci_workload_sent])[item] }}"
    __eci_workload_reason: "{{ __eci_workload_answer.get('error', {}).get('reason', 'no reason given') }}"
  loop: "{{ range(__eci_workload_secrets['objects'] | length) | list }}"
  when:
    - "'error' in __eci_workload_answer"
    # Its namespace may be one that this run makes.
    - not (__eci_workload_is_dry_run and __eci_workload_reason == 'Not Found' and __eci_workload_decided['plan']['prerequisites'])
