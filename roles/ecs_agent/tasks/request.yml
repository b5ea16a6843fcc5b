---
# Not the settings: they may hold secrets, so the modules read them from their variable.
- name: State the request
  ansible.builtin.set_fact:
    __ecs_agent_request:
      cluster: "{{ ecs_agent_cluster }}"
      gpu_support: "{{ ecs_agent_gpu_support | bool }}"
      gpu_sharing: "{{ ecs_agent_gpu_sharing }}"
      runtime: "{{ ecs_agent_runtime }}"
      reserved_memory: "{{ ecs_agent_reserved_memory }}"
      attributes: "{{ ecs_agent_attributes }}"
      version: "{{ ecs_agent_version }}"
      repo_url: "{{ ecs_agent_repo_url }}"
      key_url: "{{ ecs_agent_key_url }}"
      repo_fingerprint: "{{ ecs_agent_repo_fingerprint }}"
      allow_reregister: "{{ ecs_agent_allow_reregister | bool }}"
      allow_restart: "{{ ecs_agent_allow_restart | bool }}"
      wait_timeout: "{{ ecs_agent_wait_timeout }}"
