---
galaxy_info:
  author: gpufleet
  description: Print how many copies of an Amazon ECS task fit.
  license: GPL-3.0-or-later
  min_ansible_version: "2.16"
  platforms:
    - name: GenericLinux
      versions: [all]
