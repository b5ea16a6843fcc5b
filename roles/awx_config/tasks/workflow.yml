---
- name: Create one workflow
  vars:
    __awx_config_workflow_name: "{{ awx_config_name }}: {{ __awx_config_workflow['name'] }}"
    __awx_config_identifiers: "{{ __awx_config_workflow['nodes'] | map(attribute='id') | list }}"
  module_defaults:
    awx.awx.workflow_job_template_node:
      workflow_job_template: "{{ __awx_config_workflow_name }}"
      organization: "{{ awx_config_organization }}"
  block:
    - name: Create the workflow {{ __awx_config_workflow['name'] }}
      awx.awx.workflow_job_template:
        name: "{{ __awx_config_workflow_name }}"
        description: Managed by configure_awx.
        organization: "{{ awx_config_organization }}"
        allow_simultaneous: false
        ask_variables_on_launch: false
        survey_enabled: true
        survey_spec:
          name: ""
          description: ""
          spec: "{{ __awx_config_workflow['questions'] | map('extract', __awx_config_questions) | list }}"
      register: __awx_config_stored

    - name: Compare its nodes with those that it should have
      ansible.builtin.import_tasks: compare_nodes.yml

    # Changed in place, since AWX denies a waiting approval when its node is deleted.
    - name: Update the approvals that it has
      ansible.builtin.include_tasks: approvals.yml
      vars:
        __awx_config_approvals: "{{ __awx_config_identifiers | difference(__awx_config_changes['create']) }}"

    - name: Show which nodes would change
      ansible.builtin.debug:
        msg: >-
          Would delete {{ __awx_config_changes['delete'] | join(', ') or 'no node' }},
          and create {{ __awx_config_changes['create'] | join(', ') or 'no node' }}.
      changed_when: true
      when: ansible_check_mode and __awx_config_changes.values() | select | list | length > 0

    - name: Change its nodes
      ansible.builtin.include_tasks: change_nodes.yml
      when: not ansible_check_mode and __awx_config_changes.values() | select | list | length > 0
