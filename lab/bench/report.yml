---
- name: Write the audit's reports from answers that the inventory holds
  hosts: bench
  gather_facts: false
  tasks:
    - name: Report
      ansible.builtin.import_role:
        name: gpufleet.cluster.gpu_audit
        tasks_from: report
      vars:
        __gpu_audit_check_only: false
