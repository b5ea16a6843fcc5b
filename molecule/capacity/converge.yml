---
- name: Search
  ansible.builtin.import_playbook: ../../lab/cloud/look.yml

- name: Buy and attach
  ansible.builtin.import_playbook: gpufleet.cluster.use_capacity_block
