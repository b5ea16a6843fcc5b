---
- name: Get an answer for every host, whatever goes wrong
  block:
    - name: Look, with the roles' requests
      ansible.builtin.import_role:
        name: gpufleet.cluster.node_common
        tasks_from: audit
        defaults_from: node_roles
        rolespec_validate: false
      vars:
        node_common_roles: "{{ __gpu_audit_roles }}"
  rescue:
    - name: Keep the failure as the host's answer
      ansible.builtin.set_fact:
        __gpu_audit_answer:
          msg: "{{ ansible_failed_result['msg'] | default('') }}"
          module_stderr: "{{ ansible_failed_result['module_stderr'] | default('') }}"
