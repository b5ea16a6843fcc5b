---
node_maintenance_state: drained
node_maintenance_reason: maintenance
node_maintenance_timeout: 3600
node_maintenance_force: false
node_maintenance_override_drain: false
node_maintenance_skip_health_check: false
node_maintenance_repaired: false
node_maintenance_allow_terminate: false
node_maintenance_profile: ""
