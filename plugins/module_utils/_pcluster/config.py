"""A cluster's config: its queues and their compute resources."""

from __future__ import annotations

import codecs
from dataclasses import dataclass
from typing import Any

from .._host import files
from .._host.errors import Refusal
from .._yaml.document import Document, Path

QUEUES = ("Scheduling", "SlurmQueues")
STRATEGY = ("Scheduling", "SlurmSettings", "QueueUpdateStrategy")
TARGET = "CapacityReservationTarget"
BLOCK, ONDEMAND, SPOT = "CAPACITY_BLOCK", "ONDEMAND", "SPOT"
FLEET_STOP, TERMINATE = "COMPUTE_FLEET_STOP", "TERMINATE"
DEFAULT_COUNTS = {"MinCount": 0, "MaxCount": 10}


@dataclass(frozen=True)
class Resource:
    queue: str
    name: str
    path: Path
    capacity_type: str
    # Its own, or else its queue's.
    reservation_id: str | None

    @property
    def queue_path(self) -> Path:
        return self.path[:-2]

    def __str__(self) -> str:
        return f"{self.queue}/{self.name}"


class Config(Document):
    def copy(self) -> Config:
        return Config(self.text, self.source)

    def _named(self, path: Path) -> dict[str, Path]:
        items = self.get(*path)
        if not isinstance(items, list) or not items:
            raise self.refusal(
                path, f"{path[-1]} must be a list with at least one entry. Only Slurm clusters are handled."
            )
        found: dict[str, Path] = {}
        for at in range(len(items)):
            name = self.get(*path, at, "Name")
            if not isinstance(name, str) or name in found:
                raise self.refusal((*path, at), f"each entry of {path[-1]} needs a Name of its own.")
            found[name] = (*path, at)
        return found

    def queues(self) -> dict[str, Path]:
        return self._named(QUEUES)

    def resources(self, queue: str | None = None) -> list[Resource]:
        return [
            Resource(
                queue_name,
                name,
                path,
                self.get(*queue_path, "CapacityType") or ONDEMAND,
                self.get(*(path if self.get(*path, TARGET) else queue_path), TARGET, "CapacityReservationId"),
            )
            for queue_name, queue_path in self.queues().items()
            if queue in (None, queue_name)
            for name, path in self._named((*queue_path, "ComputeResources")).items()
        ]

    def reservation_ids(self) -> set[str]:
        return {str(resource.reservation_id) for resource in self.resources() if resource.reservation_id}

    def count(self, resource: Resource, key: str) -> int:
        value = self.get(*resource.path, key)
        if value is not None and not str(value).isdecimal():
            raise self.refusal((*resource.path, key), f"{key} is {value}, which is not a number.")
        return DEFAULT_COUNTS[key] if value is None else int(value)

    def share_of(self, reservation_id: str) -> int:
        return sum(self.count(each, "MaxCount") for each in self.resources() if each.reservation_id == reservation_id)

    def instance_types(self, resource: Resource) -> list[str]:
        listed = self.get(*resource.path, "Instances")
        entries = [(*resource.path, "Instances", at) for at in range(len(listed))] if isinstance(listed, list) else []
        return [str(found) for path in (resource.path, *entries) if (found := self.get(*path, "InstanceType"))]

    def subnets(self, queue_path: Path) -> list[str]:
        path = (*queue_path, "Networking", "SubnetIds")
        listed = self.get(*path)
        if not isinstance(listed, list) or not listed:
            raise self.refusal(path, "a queue needs Networking with a list SubnetIds.")
        return [str(subnet) for subnet in listed]

    def is_true(self, *path: str | int) -> bool:
        return str(self.get(*path)).lower() == "true"

    @property
    def platform(self) -> str:
        return "Red Hat Enterprise Linux" if str(self.get("Image", "Os")).startswith("rhel") else "Linux/UNIX"

    @property
    def strategy(self) -> str | None:
        found: str | None = self.get(*STRATEGY)
        return found

    def with_strategy(self, strategy: str | None) -> Config:
        changed = self.copy()
        changed.queues()
        if strategy:
            changed.set(STRATEGY, strategy, after="Scheduler")
        else:
            changed.remove(STRATEGY)
        return changed


def strategy_of(text: str) -> str:
    if text.upper() not in (FLEET_STOP, "DRAIN", TERMINATE):
        raise Refusal(f"queue_update_strategy is {text[:40]!r}. It must be drain, terminate or compute_fleet_stop.")
    return text.upper()


def slurm_setting(settings: Any, name: str) -> Any:
    """From CustomSlurmSettings, whose keys Slurm reads in any case: a mapping, or a list of them."""
    groups = [group for group in (settings if isinstance(settings, list) else [settings]) if isinstance(group, dict)]
    return next((value for group in groups for key, value in group.items() if str(key).lower() == name.lower()), None)


def load(path: str | None) -> Config:
    text = files.read(path) if path else None
    if text is None:
        raise Refusal(f"There is no file {path}.")
    return Config(text, str(path))


def save(config: Config, path: str) -> None:
    had_bom = (files.read_bytes(path) or b"").startswith(codecs.BOM_UTF8)
    files.replace(path, config.text.encode("utf-8-sig" if had_bom else "utf-8"))


def diff(before: Config | None, after: Config | None) -> dict[str, str]:
    # pcluster stores a file with its line ends changed to LF.
    old, new = (config.text.replace("\r\n", "\n") if config else "" for config in (before, after))
    headers = {f"{side}_header": config.source for side, config in (("before", before), ("after", after)) if config}
    return {"before": old, "after": new, **headers}
