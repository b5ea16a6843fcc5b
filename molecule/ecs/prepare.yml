---
- name: Make one node like Amazon's image
  hosts: image1
  become: true
  gather_facts: false
  tasks:
    - name: Lay it out
      ansible.builtin.command: /opt/lab/bin/become-ecs-image
      changed_when: true
