---
namespace: gpufleet
name: cluster
version: 1.0.0
readme: README.md
description: Takes GPU hosts from bare to running jobs, with a pinned NVIDIA driver, Docker's GPU runtime and Slurm.
authors:
  - gpufleet
license:
  - GPL-3.0-or-later
tags: [linux, infrastructure, nvidia, gpu, cuda, docker, slurm, hpc]
dependencies: {}
repository: https://github.com/gpufleet/cluster
build_ignore:
  - .*
  - "*.tar.gz"
  - "*__pycache__"
  - Makefile
  - changelogs/.plugin-cache.yaml
  - inventories/lab
  - lab
  - molecule
  - pyproject.toml
  - tests
  - uv.lock
