---
# With no links in this call: awx.awx would look for them on the approval's template, where AWX answers 404.
- name: Set the name, the text and the timeout of approvals
  awx.awx.workflow_job_template_node:
    identifier: "{{ item['id'] }}"
    # In one template, so that the timeout stays a number on ansible-core 2.16.
    approval_node: "{{ {'name': item['approval'], 'description': item['description'], 'timeout': awx_config_approval_timeout | int} }}"
  loop: "{{ __awx_config_workflow['nodes'] | selectattr('approval', 'defined') | selectattr('id', 'in', __awx_config_approvals) | list }}"
  loop_control:
    label: "{{ item['id'] }}"
