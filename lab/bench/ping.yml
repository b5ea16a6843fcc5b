---
- name: Run the cheapest module as the collection's playbooks run theirs
  hosts: bench
  become: true
  gather_facts: false
  tasks:
    - name: Ping
      ansible.builtin.ping:
