"""A task definition as users have it, and what one copy of it takes from a host."""

from __future__ import annotations

import json
import re
from collections.abc import Mapping
from dataclasses import dataclass
from decimal import Decimal
from typing import Any

from .._host import files
from .._host.errors import Refusal

MAX_CHARACTERS = 1 << 18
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
    notes: tuple[str, ...] = ()

    @property
    def names_a_gpu(self) -> bool:
        return bool(self.gpus or self.all_gpus or self.gpu_memory_mib)


def load(given: object = None, path: str | None = None) -> dict[str, Any]:
    """From the console's JSON, or from all that describe-task-definition prints."""
    source = path or "task_definition"
    if (given is None) == (path is None):
        raise Refusal("Give either task_definition or task_definition_file.")
    if path and (given := files.read(path)) is None:
        raise Refusal(f"There is no file {path}.")
    if isinstance(given, str):
        if len(given) > MAX_CHARACTERS:
            raise Refusal(f"{source} is larger than the limit of {MAX_CHARACTERS >> 10} KiB.")
        try:
            given = json.loads(given.removeprefix("\ufeff"))
        except (ValueError, RecursionError) as error:
            raise Refusal(f"{source} is not JSON: {error}.") from error
    definition = given.get("taskDefinition", given) if isinstance(given, dict) else None
    if not isinstance(definition, dict) or not _objects(definition, "containerDefinitions"):
        raise Refusal(
            f"{source} has no containerDefinitions. It must be a task definition as ECS writes it, in camelCase."
        )
    return definition


def _objects(owner: Mapping[str, Any], key: str) -> list[dict[str, Any]]:
    found = owner.get(key) or []
    if not isinstance(found, list) or not all(isinstance(item, dict) for item in found):
        raise Refusal(f"{key} must be a list of objects.")
    return found


def _whole(value: object, what: str) -> int:
    if value not in (None, "") and not re.fullmatch(r"[0-9]{1,9}", str(value).strip()):
        raise Refusal(f"{what} is {str(value)[:40]!r}, which is not a whole number.")
    return int(str(value or 0))


def task_size(definition: Mapping[str, Any], key: str) -> int:
    """CPU units or MiB, from 1024 or from "1 vCPU" and "4 GB". 0 if it is not set."""
    found = re.fullmatch(
        rf"([0-9]{{0,5}}\.?[0-9]{{1,5}}) ?{UNITS[key]}", str(definition.get(key)).strip(), re.IGNORECASE
    )
    return int(Decimal(found[1]) * 1024) if found else _whole(definition.get(key), f"The task's {key}")


def _memory(container: Mapping[str, Any]) -> int:
    name = container.get("name")
    soft, hard = (_whole(container.get(key), f"{key} of {name}") for key in ("memoryReservation", "memory"))
    if not (soft or hard):
        raise Refusal(f"Neither the task nor its container {name} has memory or memoryReservation, and ECS needs one.")
    return soft or hard


def _ports(containers: list[dict[str, Any]], mode: str) -> frozenset[str]:
    """A task in awsvpc has an address of its own, and in bridge mode hostPort 0 takes any free port."""
    return frozenset(
        f"{str(mapping.get('protocol') or 'tcp').lower()}/{port}"
        for container in containers
        for mapping in _objects(container, "portMappings")
        if mode in ("bridge", "host")
        and (port := _whole(mapping.get("containerPort" if mode == "host" else "hostPort"), "A port"))
    )


def _gpus(containers: list[dict[str, Any]]) -> dict[str, Any]:
    wanted = [
        item for each in containers for item in _objects(each, "resourceRequirements") if item.get("type") == "GPU"
    ]
    shared = [item["sharingStrategy"] for item in wanted if item.get("sharingStrategy")]
    values = [str(item["value"]).strip() for item in wanted if item.get("value") is not None]
    if len(shared) + len(values) != len(wanted) or (shared and values):
        raise Refusal("Each GPU requirement has either value or sharingStrategy, and all in a task have the same one.")
    if not all(
        isinstance(item, dict) and isinstance(item.get("nvidiaMps"), dict) and item["nvidiaMps"].get("memory")
        for item in shared
    ):
        raise Refusal("A sharingStrategy needs nvidiaMps with memory, in MiB.")
    fractions = [float(value) for value in values if re.fullmatch(r"0?\.[0-9]*[1-9][0-9]*", value)]
    whole = [
        _whole(value, "A GPU requirement")
        for value in values
        if value != "ALL" and not re.match(r"0?\.[0-9]*[1-9]", value)
    ]
    return {
        "gpus": sum(whole) + len(fractions),
        "all_gpus": "ALL" in values,
        "largest_fraction": max(fractions, default=0),
        "gpu_memory_mib": sum(_whole(item["nvidiaMps"]["memory"], "nvidiaMps.memory") for item in shared),
    }


def needs_of(definition: Mapping[str, Any]) -> Needs:
    containers, mode = _objects(definition, "containerDefinitions"), definition.get("networkMode") or "bridge"
    memory = task_size(definition, "memory")
    notes = {
        "Each awsvpc task also takes a network interface, which is not counted here.": mode == "awsvpc",
        "Its placementConstraints are not judged here.": definition.get("placementConstraints"),
    }
    return Needs(
        cpu=task_size(definition, "cpu")
        or sum(_whole(each.get("cpu"), f"cpu of {each.get('name')}") for each in containers),
        memory_mib=memory or sum(_memory(each) for each in containers),
        ports=_ports(containers, mode),
        notes=tuple(note for note, applies in notes.items() if applies),
        **_gpus(containers),
    )
