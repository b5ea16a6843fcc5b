---
galaxy_info:
  author: gpufleet
  description: Set up the Amazon ECS agent for GPUs.
  license: GPL-3.0-or-later
  min_ansible_version: "2.16"
  platforms:
    - name: GenericLinux
      versions: [all]
