"""The roles' requests as module options, which the plan and the audit share."""

from __future__ import annotations

from typing import Any

TEXT = {"type": "str", "required": True}
FLAG = {"type": "bool", "required": True}
REPOSITORY = {"version": {"type": "raw"}, "repo_url": TEXT, "repo_fingerprint": TEXT, "proxy": TEXT}
DRIVER = {
    **REPOSITORY,
    "state": {**TEXT, "choices": ["present", "absent"]},
    "cuda_version": {"type": "raw"},
    "cuda_toolkits": {"type": "raw"},
    "cuda_default": {"type": "raw"},
    "cuda_compat": FLAG,
    "kernel_updates": {**TEXT, "choices": ["auto", "follow", "hold"]},
    "module_options": {"type": "dict", "required": True},
    "peermem": {**TEXT, "choices": ["auto", "always", "never"]},
    "kernel_module": {**TEXT, "choices": ["auto", "open", "proprietary"]},
    "source": {**TEXT, "choices": ["nvidia", "distro", "prebuilt"]},
    "persistence": FLAG,
    "allow_replace": FLAG,
    "allow_reboot": FLAG,
    "allow_reset": {"type": "bool", "default": False},
}
TOOLKIT = {
    **REPOSITORY,
    "engine": {**TEXT, "choices": ["docker", "none"]},
    "default_runtime": FLAG,
    "docker_repo_url": TEXT,
    "docker_repo_fingerprint": TEXT,
}
SLURM = {
    "controller": TEXT,
    "registration": {**TEXT, "choices": ["dynamic", "static", "verify"]},
    "configless": {"type": "bool"},
    "features": {"type": "list", "elements": "str"},
    "partitions": {"type": "list", "elements": "str"},
    "shards": {"type": "int"},
    "initial_state": {"type": "str", "choices": ["idle", "drained"], "default": "idle"},
    "real_memory": {"type": "int", "required": True},
    "answer": {"type": "dict", "required": True},
}
HEALTH = {
    "state": {**TEXT, "choices": ["present", "absent"]},
    "action": {**TEXT, "choices": ["auto", "drain", "report"]},
    "expected_gpus": {"type": "int"},
    "expected_pcie_width": {"type": "int"},
    "severities": {"type": "dict"},
    "fabric_grace_seconds": {"type": "int"},
    "slowdown_seconds": {"type": "int"},
    "timeout": {"type": "int"},
    "aws_environment": {"type": "dict"},
}
ARGUMENTS: dict[str, dict[str, Any]] = {
    "nvidia_driver": {"type": "dict", "options": DRIVER},
    "nvidia_container_toolkit": {"type": "dict", "options": TOOLKIT},
    "slurm_node": {"type": "dict", "options": SLURM},
    "ecs_agent": {"type": "dict"},
    "ecs_settings": {"type": "dict", "default": {}, "no_log": True},
    "gpu_health": {"type": "dict", "options": HEALTH},
    "gpus": {"type": "raw"},
    "ignored_gpus": {"type": "raw"},
    "munge_key": {"type": "str", "default": "", "no_log": True},
    "allow_restart": {"type": "bool", "default": False},
}
