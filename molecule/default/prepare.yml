---
- name: Give one node a Docker with a running container, and needrestart
  hosts: gpu1
  become: true
  gather_facts: false
  tasks:
    - name: Install them and start the container
      ansible.builtin.shell: |
        set -eo pipefail
        apt-get update
        apt-get -y --no-install-recommends install docker.io needrestart $(apt-cache pkgnames docker-cli)
        echo "\$nrconf{restart} = 'a';" > /etc/needrestart/conf.d/lab.conf
        mkdir -p /tmp/image/bin
        cp /bin/busybox /tmp/image/bin/
        tar -C /tmp/image -c . | docker import - busybox
        docker run --detach --name early --network none busybox busybox sleep 86400
      args:
        executable: /bin/bash
      environment:
        DEBIAN_FRONTEND: noninteractive
      changed_when: true
