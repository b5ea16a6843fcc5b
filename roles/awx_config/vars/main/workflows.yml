---
# The identifier of the node that closes a workflow while its other nodes change.
__awx_config_gate: closed-until-configure_awx-finishes
__awx_config_template_names: >-
  {{ dict(__awx_config_templates | zip([awx_config_name] | product(__awx_config_templates.values() | map(attribute='name')) | map('join', ': '))) }}

__awx_config_workflows:
  - name: Driver upgrade
    questions: [fleet]
    nodes: "{{ lookup('ansible.builtin.template', 'upgrade_nodes.yml.j2') | from_yaml }}"
  - name: Buy a Capacity Block
    questions: "{{ __awx_config_offer_questions }}"
    nodes:
      - {id: offer, template: block_offer, success: [approval]}
      - id: approval
        approval: Pay for the Capacity Block
        description: The last lines of the job before this one have the dates, zone and price. A block cannot be cancelled.
        success: [buy]
      - {id: buy, template: block_use}
