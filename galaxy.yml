---
namespace: gpufleet
name: cluster
version: 1.3.0
readme: README.md
description: Takes GPU hosts from bare to running jobs on Slurm or Amazon ECS, and gets them capacity on AWS ParallelCluster.
authors:
  - gpufleet
license:
  - GPL-3.0-or-later
tags: [linux, infrastructure, nvidia, gpu, cuda, docker, slurm, hpc, cloud, aws, ecs, parallelcluster]
dependencies: {}
repository: https://github.com/gpufleet/cluster
build_ignore:
  - .*
  - "*.pem"
  - "*.tar.gz"
  - "*__pycache__"
  - Makefile
  - changelogs/.plugin-cache.yaml
  - collections
  - core
  - execution-environment.yml
  - gpu-audit
  - inventories/lab
  - lab
  - molecule
  - pyproject.toml
  - tests
  - uv.lock
