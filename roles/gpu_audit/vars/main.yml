---
__gpu_audit_roles: >-
  {{ __gpu_audit_site_roles | default(['nvidia_driver', 'nvidia_container_toolkit']) if gpu_audit_roles == 'auto'
     else gpu_audit_roles.split(',') | map('trim') | select | list if gpu_audit_roles is string
     else gpu_audit_roles or [] }}
