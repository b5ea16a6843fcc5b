---
- name: Check where the reports go, before any host is asked
  ansible.builtin.import_tasks: report.yml
  vars:
    __gpu_audit_check_only: true

- name: Get an answer for every host, whatever goes wrong
  vars:
    __node_roles: audit
  block:
    - name: Prepare
      ansible.builtin.import_role:
        name: gpufleet.cluster.node_common
        tasks_from: prepare

    - name: Audit each host
      gpufleet.cluster.node_components:
        step: audit
      timeout: "{{ gpu_audit_timeout }}"
      ignore_unreachable: true
      register: __gpu_audit_answer
  rescue:
    - name: Keep the failure as the host's answer
      ansible.builtin.set_fact:
        __gpu_audit_answer:
          msg: "{{ ansible_failed_result['msg'] | default('') }}"
          module_stderr: "{{ ansible_failed_result['module_stderr'] | default('') }}"

- name: Write the reports and print the table
  ansible.builtin.import_tasks: report.yml
  vars:
    __gpu_audit_check_only: false

- name: Pass the counts on to later AWX jobs  # noqa: run-once[task]
  ansible.builtin.set_stats:
    aggregate: false
    data:
      gpu_audit_summary: "{{ __gpu_audit_report['summary'] }}"
      gpu_audit_reports: "{{ __gpu_audit_report['reports'] }}"
  run_once: true

- name: Judge the findings by gpu_audit_fail_on  # noqa: run-once[task]
  ansible.builtin.fail:
    msg: "{{ __gpu_audit_report['failures'] | join(' ') }}"
  run_once: true
  when: __gpu_audit_report['failures'] | length > 0
