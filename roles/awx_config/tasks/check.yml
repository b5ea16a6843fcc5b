---
- name: Check that no variable is missing or malformed
  ansible.builtin.fail:
    msg: "{{ item['message'] }}"
  loop:
    - wrong: "{{ not (awx_config_project_url and awx_config_inventory) }}"
      message: The project or the inventory is not named. Set awx_config_project_url and awx_config_inventory.
    - wrong: "{{ awx_config_approval_timeout | int < 1 }}"
      message: awx_config_approval_timeout must be 1 or more. With 0, an approval would never expire.
    - wrong: "{{ awx_config_upgrade_runs | int < 1 or awx_config_upgrade_run_timeout | int < 1 }}"
      message: awx_config_upgrade_runs and awx_config_upgrade_run_timeout must be 1 or more.
    - wrong: "{{ [awx_config_ssh_credentials, awx_config_aws_credentials, awx_config_kubernetes_credentials] | select('string') | list | length > 0 }}"
      message: A variable of credentials is a text. Give credentials as a list of names, such as [Node admin].
    - wrong: "{{ awx_config_audit_fail_on is not subset(__awx_config_questions['fail_on']['choices']) }}"
      message: awx_config_audit_fail_on must be a list of some of {{ __awx_config_questions['fail_on']['choices'] | join(', ') }}.
  loop_control:
    label: variables
  when: item['wrong'] | bool

- name: Reach AWX
  block:
    - name: Find the organization
      ansible.builtin.set_fact:
        __awx_config_organizations: >-
          {{ query('awx.awx.controller_api', 'organizations', query_params={'name': awx_config_organization}) | map(attribute='id') | list }}
  rescue:
    - name: Report why AWX cannot be reached
      ansible.builtin.fail:
        msg: >-
          {{ 'This needs the collection awx.awx: ansible-galaxy collection install awx.awx'
             if ansible_failed_result['msg'] is search('lookup plugin .awx.awx.controller_api. (was )?not found')
             else 'AWX did not answer. Check CONTROLLER_HOST and CONTROLLER_OAUTH_TOKEN. ' ~ ansible_failed_result['msg'] }}

- name: Check that AWX has the organization
  ansible.builtin.fail:
    msg: AWX has no organization named {{ awx_config_organization }}. Set awx_config_organization.
  when: __awx_config_organizations | length == 0

- name: Check that AWX has the inventory and the credentials
  ansible.builtin.fail:
    msg: AWX must have exactly one of its {{ item[0] }} named {{ item[1] }}. Nothing was changed.
  loop: "{{ [['inventories', awx_config_inventory]] + ['credentials'] | product(__awx_config_credentials | select) | list }}"
  vars:
    __awx_config_credentials: >-
      {{ __awx_config_ssh_and_aws + awx_config_kubernetes_credentials + [awx_config_project_credential, awx_config_image_credential] }}
  when: "query('awx.awx.controller_api', item[0], query_params={'name': item[1]}) | length != 1"

- name: Check that the organization has a Galaxy credential
  ansible.builtin.fail:
    msg: >-
      The organization {{ awx_config_organization }} has no Galaxy credential, so AWX would skip collections/requirements.yml
      and no playbook would find its roles. Give it a Galaxy credential.
  when: query('awx.awx.controller_api', 'organizations/' ~ __awx_config_organizations[0] ~ '/galaxy_credentials') | length == 0
