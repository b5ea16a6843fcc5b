"""The tasks that a deployed cluster runs, as CloudFormation wants them."""

from __future__ import annotations

import os
import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from .._host.errors import Refusal
from . import task_definition, task_file
from .agent_request import DEFAULT_RUNTIME, MPS

# What describe-task-definition adds, and registering does not take.
READ_ONLY = """taskDefinitionArn revision status requiresAttributes compatibilities registeredAt registeredBy
deregisteredAt deleteRequestedAt"""
# CloudFormation's other names are the API's, with a capital.
RENAMED = {
    "efsVolumeConfiguration": "EFSVolumeConfiguration",
    "fsxWindowsFileServerVolumeConfiguration": "FSxWindowsFileServerVolumeConfiguration",
    "s3filesVolumeConfiguration": "S3FilesVolumeConfiguration",
    "efsVolumeConfiguration.fileSystemId": "FilesystemId",
    "iam": "IAM",
    "properties": "ProxyConfigurationProperties",
}


@dataclass(frozen=True)
class Service:
    name: str
    count: int
    definition: Mapping[str, Any]
    # Whether the cluster at its largest could hold one more.
    has_room: bool = True


def sample(sharing: str | None) -> Service:
    container: dict[str, Any] = {
        "name": "nvidia-smi",
        "image": "nvidia/cuda:12.4.1-base-ubuntu22.04",
        "command": ["nvidia-smi", "--loop=60"],
    }
    if sharing == DEFAULT_RUNTIME:
        container["environment"] = [{"name": "NVIDIA_VISIBLE_DEVICES", "value": "all"}]
    else:
        amount = {"sharingStrategy": {"nvidiaMps": {"memory": 4096}}} if sharing == MPS else {"value": "1"}
        container["resourceRequirements"] = [{"type": "GPU", **amount}]
    return Service("nvidia-smi", 2, {"cpu": 256, "memory": 2048, "containerDefinitions": [container]})


def of(tasks: list[dict[str, Any]], base_dir: str) -> list[Service]:
    found = []
    for task in tasks:
        file = task["task_definition_file"] and os.path.join(base_dir, task["task_definition_file"])
        definition = task_file.load(task["task_definition"], file)
        name = task["name"] or definition.get("family") or ""
        if not re.fullmatch(r"[A-Za-z0-9][\w-]{0,99}", name, re.ASCII) or task["count"] < 0:
            raise Refusal(
                f"A task needs a name of letters, digits, - and _, not {name[:40]!r}, and a count of 0 or more."
            )
        found.append(Service(name, task["count"], definition))
    if len({logical_id(service) for service in found}) < len(found):
        raise Refusal("The names of the tasks must differ in their letters or digits.")
    return found


def logical_id(service: Service) -> str:
    return re.sub(r"[\W_]", "", service.name.title())


def _capitalised(value: Any, parent: str = "") -> Any:
    if isinstance(value, list):
        return [_capitalised(item, parent) for item in value]
    if not isinstance(value, dict) or parent in task_file.MAPS:
        return value
    return {
        RENAMED.get(f"{parent}.{key}") or RENAMED.get(key) or key[:1].upper() + key[1:]: _capitalised(item, key)
        for key, item in value.items()
        if item not in (None, [], {})
    }


def properties(service: Service, cluster: str) -> dict[str, Any]:
    writable = {key: value for key, value in service.definition.items() if key not in READ_ONLY.split()}
    found: dict[str, Any] = _capitalised(writable)
    for key in ("cpu", "memory"):
        found.pop(key.title(), None)
        if size := task_definition.task_size(service.definition, key):
            found[key.title()] = str(size)
    options = {
        "awslogs-group": {"Ref": "Logs"},
        "awslogs-region": {"Ref": "AWS::Region"},
        "awslogs-stream-prefix": service.name,
    }
    for container in found["ContainerDefinitions"]:
        container.setdefault("LogConfiguration", {"LogDriver": "awslogs", "Options": options})
        for requirement in container.get("ResourceRequirements", ()):
            requirement.update({"Value": str(requirement["Value"])} if "Value" in requirement else {})
    return {**found, "Family": f"{cluster}-{service.name}", "RequiresCompatibilities": ["EC2"]}
