---
galaxy_info:
  author: gpufleet
  description: Deploy an Amazon ECS cluster of GPU instances.
  license: GPL-3.0-or-later
  min_ansible_version: "2.16"
  platforms:
    - name: GenericLinux
      versions: [all]
