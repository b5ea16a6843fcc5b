"""What a host has free: as given, as estimated from its type, or as ECS reports it."""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace
from types import MappingProxyType
from typing import Any

from .._aws import instance_types
from .._aws.instance_types import InstanceType
from .._aws.session import DENIED, Aws, AwsError, Reply
from .._host.errors import Refusal
from . import instances
from .agent_request import MPS
from .fit import HostResources
from .task_definition import Needs

# The kernel keeps part of the nominal memory, and the driver part of a GPU's. A g4dn.xlarge shows 95.8% and its T4 91%.
LIKELY = MappingProxyType({"memory": 0.95, "gpu_memory": 0.90})
AT_BEST = MappingProxyType({"memory": 0.99, "gpu_memory": 0.99})


def given(host: Mapping[str, Any], sharing: str | None) -> HostResources:
    gpus, gpu_memory = host["gpus"], host["gpu_memory_mib"]
    if min(host["cpu"], host["memory_mib"], gpus, gpu_memory) < 0 or gpus > 64:
        raise Refusal("A host has 0 to 64 GPUs, and no negative amounts.")
    if host["cpu"] < 128:
        raise Refusal(
            f"host.cpu is in CPU units, 1024 for each vCPU: for {host['cpu']} vCPUs give {host['cpu'] * 1024}."
        )
    total_interfaces = host["network_interfaces"]
    return HostResources(
        host["cpu"],
        host["memory_mib"],
        gpus,
        gpu_memory_mib=(gpu_memory,) * gpus if sharing in (None, MPS) else (),
        network_interfaces=None if total_interfaces is None else max(0, total_interfaces - 1),
    )


def estimated(
    kind: InstanceType, sharing: str | None, reserved_mib: int, shares: Mapping[str, float] = LIKELY
) -> HostResources:
    takes_mps = sharing in (None, MPS) and kind.gpu_fraction == 1
    return HostResources(
        cpu=kind.vcpus * 1024,
        memory_mib=max(0, int(kind.memory_mib * shares["memory"]) - reserved_mib),
        gpus=kind.gpus,
        gpu_memory_mib=(int(kind.gpu_memory_mib * shares["gpu_memory"]),) * kind.gpus if takes_mps else (),
        gpu_fraction=kind.gpu_fraction,
        name=kind.name,
    )


def reported(instance: Reply) -> HostResources:
    free, whole = (
        {item["name"]: item for item in instance.get(f"{kind}Resources", ())} for kind in ("remaining", "registered")
    )
    devices, attributes = instance.get("gpuDevices", ()), {item["name"] for item in instance.get("attributes", ())}
    shared = {device["gpuId"] for device in devices if device.get("sharingMode") != "IDLE"}
    gpus = set(free.get("GPU", {}).get("stringSetValue", ())) - shared
    takes_mps = "ecs.capability.gpu-sharing-mps" in attributes
    return HostResources(
        cpu=free.get("CPU", {}).get("integerValue", 0),
        memory_mib=free.get("MEMORY", {}).get("integerValue", 0),
        gpus=len(gpus),
        all_gpus_free=len(gpus) == len(whole.get("GPU", {}).get("stringSetValue", ())),
        gpu_memory_mib=tuple(
            device.get("remainingMemoryInMiB", 0)
            for device in devices
            if takes_mps and device.get("sharingMode") != "DEDICATED"
        ),
        # Among the remaining resources, the ports are those that are taken.
        ports_taken=frozenset(
            f"{protocol}/{port}"
            for protocol, name in (("tcp", "PORTS"), ("udp", "PORTS_UDP"))
            for port in free.get(name, {}).get("stringSetValue", ())
        ),
        name=instance.get("ec2InstanceId"),
    )


def task_interfaces(kind: InstanceType) -> int | None:
    """For awsvpc tasks, since the instance itself has the first. None is not known, as with a trunk interface."""
    return kind.network_interfaces - 1 if kind.network_interfaces else None


def account_trunks(aws: Aws) -> bool:
    """The caller's setting, which is the account's unless the caller has its own."""
    found = aws.items("ecs:ListAccountSettings", "settings", name="awsvpcTrunking", effectiveSettings=True)
    return any(setting["value"] == "enabled" for setting in found)


def _free_interfaces(aws: Aws, cluster: str, registered: Sequence[Reply]) -> list[int | None]:
    taken = Counter(
        task.get("containerInstanceArn")
        for task in instances.live_tasks(aws, cluster)
        if any(attachment.get("type") == "ElasticNetworkInterface" for attachment in task.get("attachments", ()))
    )
    limits: dict[str, int | None] = {}

    def free(instance: Reply) -> int | None:
        attributes = {item["name"]: item.get("value") for item in instance.get("attributes", ())}
        name = attributes.get("ecs.instance-type")
        if not name or "ecs.awsvpc-trunk-id" in attributes or "ecs.capability.external" in attributes:
            return None
        if name not in limits:
            limits[name] = task_interfaces(instance_types.describe(aws, name))
        limit = limits[name]
        return None if limit is None else max(0, limit - taken[instance["containerInstanceArn"]])

    return [free(instance) for instance in registered]


def of_type(aws: Aws, options: Mapping[str, Any], needs: Needs, warnings: list[str]) -> HostResources:
    kind = instance_types.describe(aws, options["instance_type"])
    host, trunked = estimated(kind, options["gpu_sharing"], options["reserved_memory"]), options["eni_trunking"]
    if needs.network_interface and trunked is None:
        try:
            trunked = account_trunks(aws)
        except AwsError as error:
            if error.code not in DENIED:
                raise
            warnings.append(f"Network interfaces are counted as without trunking. Set eni_trunking to choose. {error}")
    return host if trunked else replace(host, network_interfaces=task_interfaces(kind))


def of_cluster(aws: Aws, cluster: str, needs: Needs, warnings: list[str]) -> list[HostResources]:
    active = [each for each in instances.listed(aws, cluster, status="ACTIVE") if each.get("agentConnected")]
    found = [reported(instance) for instance in active]
    if not needs.network_interface:
        return found
    try:
        free = _free_interfaces(aws, cluster, active)
    except AwsError as error:
        if error.code not in DENIED:
            raise
        warnings.append(f"Network interfaces are not counted. {error}")
        return found
    return [replace(host, network_interfaces=count) for host, count in zip(found, free)]
