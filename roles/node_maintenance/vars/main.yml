---
# resume_nodes never drains, whatever a variable says.
__node_maintenance_state: "{{ __node_maintenance_playbook_state | default(node_maintenance_state) }}"
__node_maintenance_purpose: "{{ 'drain' if __node_maintenance_state == 'drained' else 'resume' }}"
