---
- name: Fetch the controller's files
  ansible.builtin.import_tasks: fetch.yml
  when: __node_apply['values']['fetches']

- name: Register the node, and wait until the controller shows it valid
  gpufleet.cluster.node_components:
    step: resume
  register: __node_apply
