"""One GPU's MIG instances, which no reload of the driver keeps."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import dataclass

from ..._host.errors import FleetError
from ..._host.host import Host

GPU_ROW = re.compile(r"(?m)^\|\s*[0-9]+\s+MIG \S+\s+([0-9]+)\s+([0-9]+)\s+([0-9]+):[0-9]+\s*\|")
# Older drivers show no placement.
COMPUTE_ROW = re.compile(r"(?m)^\|\s*[0-9]+\s+([0-9]+)\s+MIG \S+\s+([0-9]+)\*?\s+([0-9]+)(?:\s+[0-9]+:[0-9]+)?\s*\|")


@dataclass(frozen=True)
class Instance:
    start: int
    profile: int
    # The profiles of its compute instances, in the order of their ids.
    compute: tuple[int, ...] = ()


def parse(gpu_table: str, compute_table: str) -> dict[int, Instance]:
    """By id, from `nvidia-smi mig -lgi` and `-lci`."""
    gpu_rows, compute_rows = (
        [tuple(map(int, row)) for row in pattern.findall(text)]
        for pattern, text in ((GPU_ROW, gpu_table), (COMPUTE_ROW, compute_table))
    )
    compute_rows.sort(key=lambda row: row[2])
    found = {
        number: Instance(start, profile, tuple(row[1] for row in compute_rows if row[0] == number))
        for profile, number, start in gpu_rows
    }
    understood = len(found) + sum(len(instance.compute) for instance in found.values())
    if understood != len(re.findall(r"(?m)^\|.* MIG ", f"{gpu_table}\n{compute_table}")):
        raise FleetError("nvidia-smi lists the MIG instances in a form that is not known, so they cannot be put back.")
    return found


def _ask(host: Host, uuid: str, *arguments: str) -> str:
    done = host.run("nvidia-smi", "mig", "-i", uuid, *arguments, timeout=120)
    # An empty list is an error to nvidia-smi.
    return "" if re.search(r"No (GPU|compute) instances found", done.said) else done.checked()


def _instances(host: Host, uuid: str) -> dict[int, Instance]:
    listed = _ask(host, uuid, "-lgi")
    return parse(listed, listed and _ask(host, uuid, "-lci"))


def layout(host: Host, uuid: str) -> list[Instance]:
    return sorted(_instances(host, uuid).values(), key=lambda instance: instance.start)


def restore(host: Host, uuid: str, wanted: Sequence[Instance]) -> None:
    if (present := layout(host, uuid)) == list(wanted):
        return
    if any(instance.compute for instance in present):
        _ask(host, uuid, "-dci")
    if present:
        _ask(host, uuid, "-dgi")
    for instance in wanted:
        _ask(host, uuid, "-cgi", f"{instance.profile}:{instance.start}")
    numbers = {instance.start: number for number, instance in _instances(host, uuid).items()}
    for instance in (each for each in wanted if each.compute and each.start in numbers):
        _ask(host, uuid, "-gi", str(numbers[instance.start]), "-cci", ",".join(map(str, instance.compute)))
    if layout(host, uuid) != list(wanted):
        raise FleetError(f"{uuid} did not take its former MIG layout.")
