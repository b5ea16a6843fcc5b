---
galaxy_info:
  author: gpufleet
  description: Puts a Capacity Block behind the queues of an AWS ParallelCluster, and takes it out again.
  license: GPL-3.0-or-later
  min_ansible_version: "2.16"
  platforms:
    - name: GenericLinux
      versions: [all]
