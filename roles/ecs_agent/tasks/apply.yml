---
- name: Create a folder for the agent's package
  ansible.builtin.file:
    path: "{{ item }}"
    state: directory
    mode: "0755"
  loop: "{{ __node_common_plan['roles']['ecs_agent']['folders'] }}"

- name: Download the agent, its signature and the key
  ansible.builtin.get_url:
    url: "{{ item['value'] }}"
    dest: "{{ item['key'] }}"
    force: true
    mode: "0644"
    timeout: 60
  loop: "{{ __node_common_plan['roles']['ecs_agent']['downloads'] | dict2items }}"
  loop_control:
    label: "{{ item['value'] }}"

- name: Set up the agent, and wait until it has registered every GPU
  gpufleet.cluster.ecs_agent_apply:
    request: "{{ __node_common_ecs_agent }}"
    settings: "{{ ecs_agent_settings | default({}, true) }}"
