"""What one copy of a task takes from a host."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass
from decimal import Decimal
from typing import Any

from .._host.errors import Refusal
from .task_file import objects

UNITS = {"cpu": "vcpus?", "memory": "gi?b"}


@dataclass(frozen=True)
class Needs:
    cpu: int = 0
    memory_mib: int = 0
    # Whole GPUs, and slices each of which takes one.
    gpus: int = 0
    all_gpus: bool = False
    largest_fraction: float = 0
    # Shared by MPS, all on one GPU.
    gpu_memory_mib: int = 0
    # Such as tcp/80.
    ports: frozenset[str] = frozenset()
    # Those of its containerPortRanges, which the agent finds free host ports for.
    dynamic_ports: int = 0
    network_interface: bool = False
    notes: tuple[str, ...] = ()

    @property
    def names_a_gpu(self) -> bool:
        return bool(self.gpus or self.all_gpus or self.gpu_memory_mib)


def _whole(value: object, what: str) -> int:
    if value in (None, ""):
        return 0
    if not (found := re.fullmatch(r"([0-9]{1,9})(\.0+)?", str(value).strip())):
        raise Refusal(f"{what} is {str(value)[:40]!r}, which is not a whole number.")
    return int(found[1])


def task_size(definition: Mapping[str, Any], key: str) -> int:
    """CPU units or MiB, from 1024 or from "1 vCPU" and "4 GB". 0 if it is not set."""
    text = str(definition.get(key)).strip()
    found = re.fullmatch(rf"([0-9]{{0,5}}\.?[0-9]{{1,5}}) ?{UNITS[key]}", text, re.IGNORECASE)
    return int(Decimal(found[1]) * 1024) if found else _whole(definition.get(key), f"The task's {key}")


def _memory(container: Mapping[str, Any]) -> int:
    name = container.get("name")
    soft, hard = (_whole(container.get(key), f"{key} of {name}") for key in ("memoryReservation", "memory"))
    if not (soft or hard):
        raise Refusal(f"Neither the task nor its container {name} has memory or memoryReservation, and ECS needs one.")
    return soft or hard


def _port_range(mapping: Mapping[str, Any]) -> range:
    if not (given := mapping.get("containerPortRange")):
        return range(0)
    found = re.fullmatch(r"([0-9]{1,5}) ?- ?([0-9]{1,5})", str(given).strip())
    if not found or not 0 < int(found[1]) < int(found[2]) < 1 << 16:
        raise Refusal(f"containerPortRange is {str(given)[:40]!r}. It must be like 8000-8010, within 1 to 65535.")
    return range(int(found[1]), int(found[2]) + 1)


def _ports(containers: list[dict[str, Any]], mode: str) -> dict[str, Any]:
    """A task in awsvpc has an address of its own. In bridge mode, hostPort 0 and a range take any free ports."""
    fixed: set[str] = set()
    ranged: Counter[str] = Counter()
    for mapping in (mapping for container in containers for mapping in objects(container, "portMappings")):
        protocol, span = str(mapping.get("protocol") or "tcp").lower(), _port_range(mapping)
        if mode == "host":
            fixed |= {f"{protocol}/{port}" for port in (_whole(mapping.get("containerPort"), "A port"), *span) if port}
        elif mode == "bridge":
            ranged[protocol] += len(span)
            if port := _whole(mapping.get("hostPort"), "A port"):
                fixed.add(f"{protocol}/{port}")
    return {"ports": frozenset(fixed), "dynamic_ports": max(ranged.values(), default=0)}


def _gpus(containers: list[dict[str, Any]]) -> dict[str, Any]:
    requirements = [item for each in containers for item in objects(each, "resourceRequirements")]
    wanted = [item for item in requirements if item.get("type") == "GPU"]
    shared = [item["sharingStrategy"] for item in wanted if item.get("sharingStrategy")]
    values = [str(item["value"]).strip() for item in wanted if item.get("value") is not None]
    if len(shared) + len(values) != len(wanted) or (shared and values):
        raise Refusal("Each GPU requirement has either value or sharingStrategy, and all in a task have the same one.")
    by_mps = [item.get("nvidiaMps") if isinstance(item, dict) else None for item in shared]
    if not all(isinstance(each, dict) and each.get("memory") for each in by_mps):
        raise Refusal("A sharingStrategy needs nvidiaMps with memory, in MiB.")
    fractions = [float(value) for value in values if re.fullmatch(r"0?\.[0-9]*[1-9][0-9]*", value)]
    counts = [value for value in values if value != "ALL" and not re.match(r"0?\.[0-9]*[1-9]", value)]
    whole = [_whole(value, "A GPU requirement") for value in counts]
    return {
        "gpus": sum(whole) + len(fractions),
        "all_gpus": "ALL" in values,
        "largest_fraction": max(fractions, default=0),
        "gpu_memory_mib": sum(_whole(item["nvidiaMps"]["memory"], "nvidiaMps.memory") for item in shared),
    }


def needs_of(definition: Mapping[str, Any]) -> Needs:
    containers, mode = objects(definition, "containerDefinitions"), definition.get("networkMode") or "bridge"
    memory = task_size(definition, "memory")
    notes = {
        "Its placementConstraints are not judged here.": definition.get("placementConstraints"),
        **{
            f"Its requirement of {item['type']} is not counted here.": item["type"] != "GPU"
            for each in containers
            for item in objects(each, "resourceRequirements")
        },
    }
    return Needs(
        cpu=task_size(definition, "cpu")
        or sum(_whole(each.get("cpu"), f"cpu of {each.get('name')}") for each in containers),
        memory_mib=memory or sum(_memory(each) for each in containers),
        network_interface=mode == "awsvpc",
        notes=tuple(note for note, applies in notes.items() if applies),
        **_ports(containers, mode),
        **_gpus(containers),
    )
