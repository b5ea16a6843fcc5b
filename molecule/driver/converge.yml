---
- name: Converge
  hosts: gpu1
  become: true
  gather_facts: false
  roles:
    - role: gpufleet.cluster.nvidia_driver
      nvidia_driver_version: "535.183.01"
    - role: gpufleet.cluster.nvidia_container_toolkit
      nvidia_container_toolkit_version: "1.19.1"
      nvidia_container_toolkit_engine: none
