---
# AWX starts every node that has no parent, and has no way to change several nodes at once. So the nodes change behind a
# gate: a node with no template, which is a parent of all others. AWX counts such a node as failed, and starts none of its
# success nodes. Wherever this stops, a launch runs a whole workflow or nothing.
- name: Change the nodes behind a gate
  vars:
    __awx_config_surplus: "{{ __awx_config_changes['delete'] | reject('eq', __awx_config_gate) | list }}"
  block:
    - name: Close the workflow
      awx.awx.workflow_job_template_node:
        identifier: "{{ __awx_config_gate }}"
        success_nodes: "{{ __awx_config_identifiers | difference(__awx_config_changes['create']) + __awx_config_surplus }}"

    - name: Delete the nodes that are surplus or differ
      awx.awx.workflow_job_template_node:
        identifier: "{{ item }}"
        state: absent
      loop: "{{ __awx_config_surplus }}"

    - name: Create the missing nodes without templates, since they have no parent yet
      awx.awx.workflow_job_template_node:
        identifier: "{{ item }}"
        success_nodes: []
      loop: "{{ __awx_config_changes['create'] }}"

    - name: Put them behind the gate
      awx.awx.workflow_job_template_node:
        identifier: "{{ __awx_config_gate }}"
        success_nodes: "{{ __awx_config_identifiers }}"

    - name: Make the new approvals
      ansible.builtin.include_tasks: approvals.yml
      vars:
        __awx_config_approvals: "{{ __awx_config_changes['create'] }}"

    - name: Give the nodes their templates and links
      awx.awx.workflow_job_template_node:
        lookup_organization: "{{ awx_config_organization }}"
        identifier: "{{ item['id'] }}"
        unified_job_template: "{{ __awx_config_template_names[item['template']] if 'template' in item else omit }}"
        extra_data: "{{ item['answers'] | default(omit) }}"
        success_nodes: "{{ item['success'] | default([]) }}"
        failure_nodes: "{{ item['failure'] | default([]) }}"
        always_nodes: "{{ item['always'] | default([]) }}"
      loop: "{{ __awx_config_workflow['nodes'] | selectattr('id', 'in', __awx_config_changes['complete']) | list }}"
      loop_control:
        label: "{{ item['id'] }}"

    - name: Read the nodes again
      ansible.builtin.import_tasks: compare_nodes.yml

    - name: Check that nobody else has changed the workflow meanwhile
      ansible.builtin.fail:
        msg: "These nodes are not as they were just set: {{ __awx_config_surplus | union(__awx_config_changes['create']) | join(', ') }}."
      when: (__awx_config_surplus + __awx_config_changes['create']) | length > 0

    - name: Open the workflow
      awx.awx.workflow_job_template_node:
        identifier: "{{ __awx_config_gate }}"
        state: absent
  rescue:
    - name: Report the unfinished workflow
      ansible.builtin.fail:
        msg: >-
          The workflow "{{ __awx_config_workflow_name }}" is not finished. While it has the node {{ __awx_config_gate }},
          a launch fails and starts no job. Do not delete that node. Fix the error above, and run configure_awx again.
