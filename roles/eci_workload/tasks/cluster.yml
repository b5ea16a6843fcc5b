---
- name: Plan and apply with the cluster's credentials
  module_defaults:
    group/kubernetes.core.k8s:
      kubeconfig: "{{ eci_workload_kubeconfig | expanduser | realpath if eci_workload_kubeconfig else omit }}"
      context: "{{ eci_workload_context or omit }}"
  block:
    - name: Plan
      ansible.builtin.import_tasks: plan.yml

    - name: Apply
      ansible.builtin.import_tasks: apply.yml
      when: not ansible_check_mode
