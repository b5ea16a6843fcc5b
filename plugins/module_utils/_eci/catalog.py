"""Instance types by name, and by what a pod needs."""

from __future__ import annotations

import difflib
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

from .._host.errors import Refusal
from . import table

TYPE_NAME = re.compile(r"ecs\.([a-z0-9-]{1,40})\.[a-z0-9-]{1,40}")
CPU_AND_MEMORY = re.compile(r"([0-9]{1,4}(?:\.[0-9]+)?)-([0-9]{1,5}(?:\.[0-9]+)?)Gi")


@dataclass(frozen=True)
class InstanceType:
    name: str
    has_gpu: bool
    # None where it is not known.
    vcpus: float | None = None
    memory_gib: float | None = None
    gpus: int | None = None
    gpu_model: str = ""
    drivers: tuple[int, ...] = ()
    vgpu: bool = False
    listed: bool = True

    @property
    def known(self) -> bool:
        return self.vcpus is not None

    @property
    def oversized(self) -> bool:
        return (self.vcpus or 0) > table.MAX_VCPUS

    def holds(self, vcpus: float, memory_gib: float) -> bool:
        return vcpus <= (self.vcpus or vcpus) and memory_gib <= (self.memory_gib or memory_gib)


def nearest(name: str, known: Iterable[str]) -> str:
    return difflib.get_close_matches(name[:100], sorted(known), n=1, cutoff=0)[0]


def _family_of(name: str) -> table.Family:
    """ecs.vgn6i-m4-vws.xlarge is of vgn6i-vws, and ecs.gn6i-c4g1.xlarge of gn6i."""
    words = name.split(".")[1].split("-")
    found = [family for family in table.FAMILIES if set(family.split("-")) <= set(words)]
    return table.FAMILIES[max(found, key=len)] if found else table.Family({})


def _model(text: str) -> str:
    return re.sub(r"^(NVIDIA[ -]+)?(TESLA[ -]+)?", "", text.strip().upper())


def _added(given: Mapping[str, Any]) -> InstanceType:
    name, gpus = given["name"], given["gpus"]
    if not TYPE_NAME.fullmatch(name):
        raise Refusal(f"extra_instance_types: {name[:80]!r} is no name such as ecs.gn8ia.4xlarge.")
    if min(given["vcpus"], given["memory_gib"]) <= 0 or gpus < 0:
        raise Refusal(f"extra_instance_types: {name} needs vcpus and memory_gib above 0, and gpus of 0 or more.")
    family = _family_of(name)
    model, drivers = _model(given["gpu_model"] or family.gpu_model), tuple(given["drivers"] or family.drivers)
    return InstanceType(name, gpus > 0, given["vcpus"], given["memory_gib"], gpus, model, drivers, family.vgpu)


class Catalog:
    def __init__(self, extra: Iterable[Mapping[str, Any]] = ()) -> None:
        ours = [
            InstanceType(
                f"ecs.{size}", gpus > 0, vcpus, gib, gpus, family.gpu_model, family.drivers, family.vgpu, family.listed
            )
            for family in table.FAMILIES.values()
            for size, (vcpus, gib, gpus) in family.sizes.items()
        ]
        self.types = {kind.name: kind for kind in (*ours, *map(_added, extra))}

    def find(self, name: str) -> InstanceType | None:
        """Of a type that is not in the table, what its name tells. None for what is no type's name."""
        if name in self.types:
            return self.types[name]
        if pair := CPU_AND_MEMORY.fullmatch(name):
            return InstanceType(name, False, float(pair[1]), float(pair[2]), 0)
        if not (named := TYPE_NAME.fullmatch(name)):
            return None
        family, has_gpu = _family_of(name), named[1].startswith(table.GPU_PREFIXES)
        return InstanceType(name, has_gpu, gpu_model=family.gpu_model, drivers=family.drivers, vgpu=family.vgpu)

    def find_all(self, names: Iterable[str]) -> list[InstanceType]:
        return [kind for kind in map(self.find, names) if kind]

    def with_gpus(self, model: str, count: int, vcpus: float, memory_gib: float) -> list[str]:
        """Smallest first. No fallback has more GPUs than the first, since they would be paid for and idle."""
        whole = [kind for kind in self.types.values() if kind.gpus and kind.gpu_model and not kind.vgpu]
        of_model = [kind for kind in whole if kind.gpu_model == _model(model)]
        if not of_model:
            models = ", ".join(sorted({kind.gpu_model for kind in whole}))
            raise Refusal(f"no known type has the GPU {model[:80]!r}. Give one of {models}, or extra_instance_types.")
        fitting = [kind for kind in of_model if (kind.gpus or 0) >= count and kind.holds(vcpus, memory_gib)]
        fitting.sort(key=lambda kind: (kind.gpus, kind.vcpus, kind.memory_gib, kind.name))
        if not fitting:
            most = max(of_model, key=lambda kind: (kind.gpus, kind.vcpus))
            raise Refusal(
                f"no instance type has {count} {most.gpu_model} with the {vcpus:g} vCPUs and {memory_gib:g} GiB that "
                f"the pod requests. The largest is {most.name}: {most.gpus} GPUs, {most.vcpus} vCPUs, "
                f"{most.memory_gib:g} GiB."
            )
        alike = [kind for kind in fitting if (kind.gpus, kind.oversized) == (fitting[0].gpus, fitting[0].oversized)]
        return [kind.name for kind in alike[: table.MAX_TYPES]]
