"""The jobs that have not finished."""

from __future__ import annotations

import re
from collections.abc import Callable, Collection
from dataclasses import dataclass
from datetime import datetime

from ..._host import times, wording
from ..._host.errors import Refusal
from ..._host.host import Host
from .. import hostlist
from . import nodes, slurm_cli

STILL_REMEMBERED = (
    "The controller still has a job that ran on this node before it was deleted, and slurmctld 24.11 crashes if the "
    "name comes back meanwhile. Run again once `squeue --states=all` no longer lists it, after about 5 minutes."
)


@dataclass(frozen=True)
class Job:
    id: str
    user: str
    state: str
    partitions: tuple[str, ...]
    limit: str
    # None with no time limit.
    end: datetime | None
    nodes: frozenset[str]
    start: datetime | None = None
    # 0 also where a job asked for GPUs in all and not for each node.
    gpus_per_node: int = 0

    @property
    def pending(self) -> bool:
        return self.state == "PENDING"

    def as_dict(self) -> dict[str, object]:
        return {"id": self.id, "user": self.user, "time_limit": self.limit, "end_time": times.iso(self.end)}


def parse(text: str) -> list[Job]:
    rows = re.findall(r"(?m)^" + r"\|".join([r"([^|\s]*)"] * 9), text)
    return [
        Job(
            job,
            user,
            state,
            tuple(partitions.split(",")),
            limit,
            times.moment(end, "squeue") if limit != "UNLIMITED" and end[:1].isdigit() else None,
            frozenset(hostlist.expand(hosts)),
            times.moment(start, "squeue") if start[:1].isdigit() else None,
            sum(nodes.gpu_counts(re.sub(r"gres[:/]", "", gres)).values()),
        )
        for job, user, state, partitions, limit, end, hosts, start, gres in rows
        if state not in slurm_cli.FINISHED.split()
    ]


def listed(host: Host) -> list[Job]:
    """One reading, which may lack the last jobs."""
    return parse(slurm_cli.queue(host, "%i|%u|%T|%P|%l|%e|%N|%S|%b"))


def unfinished(host: Host) -> list[Job]:
    return list(host.confirmed(lambda: {job.id: job for job in listed(host)}).values())


def remembered_nodes(host: Host) -> set[str]:
    """Those of every job that the controller still has, which is until MinJobAge after its end."""

    def read() -> dict[str, None]:
        lists = re.findall(r"(?m)\|(\S+)$", slurm_cli.queue(host, "%i|%N"))
        return {name: None for hosts in lists for name in hostlist.expand(hosts)}

    return set(host.confirmed(read))


def running(host: Host, counts: Callable[[Job], object], on: Collection[str]) -> str:
    """Describes the started jobs that count. Empty only if squeue also explains each busy node of `on`."""

    def described(found: list[Job]) -> str:
        return describe([job for job in found if not job.pending and counts(job)])

    if said := described(first := listed(host)):
        return said
    busy = {node.name for node in slurm_cli.find(host, sorted(on), jobs=False) if node.busy}
    if said := described(second := listed(host)):
        return said
    unexplained = busy.difference(*(job.nodes for job in (*first, *second)))
    return f"on {hostlist.fold(unexplained)}, which squeue does not list" if unexplained else ""


def describe(jobs: list[Job]) -> str:
    shown = [f"{job.id} ({job.user}, {f'until {times.iso(job.end)}' if job.end else 'no time limit'})" for job in jobs]
    return wording.some(shown, 20)


def refuse_stranding(host: Host, partitions: Collection[str]) -> None:
    """Slurm drops a waiting job whose partition is gone."""
    found = unfinished(host) if partitions else []
    if waiting := [job for job in found if job.pending and set(job.partitions) <= set(partitions)]:
        raise Refusal(
            f"Removing {', '.join(partitions)} would lose the waiting jobs {describe(waiting)}. Move them first "
            "(scontrol update JobId=ID Partition=OTHER), or keep the queue."
        )
