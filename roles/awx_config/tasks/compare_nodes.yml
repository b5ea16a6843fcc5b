---
- name: Compare the nodes in AWX with the wanted ones
  ansible.builtin.set_fact:
    __awx_config_changes: >-
      {{ (query('awx.awx.controller_api', 'workflow_job_template_nodes', return_all=true,
                query_params={'workflow_job_template': __awx_config_stored['id']}) if 'id' in __awx_config_stored else [])
         | gpufleet.cluster.awx_workflow_changes(__awx_config_workflow['nodes'], __awx_config_template_names) }}
