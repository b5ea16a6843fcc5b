"""Empties single nodes of a ParallelCluster, while the other nodes of their partitions go on starting jobs.

A drain will not do, since ParallelCluster replaces a drained node as soon as it is idle. A reservation holds them.
"""

from __future__ import annotations

from collections.abc import Collection, Sequence
from contextlib import suppress

from ..._host.commands import wait_for
from ..._host.errors import FleetError
from ..._host.host import Host
from ..._host.report import Report
from .. import hostlist
from . import jobs, partitions, reservations

RESERVATION = "gpufleet-leaving"
# No user's job runs in these.
CLOSED_RESERVATIONS = ("gpufleet-", "pcluster-")


def _close_partitions_if_reserved(host: Host, nodes: frozenset[str], report: Report) -> None:
    """A job that asks for someone else's reservation could start on a node in spite of ours."""
    overlapping = [name for name, found in reservations.find(host).items() if found.nodes & nodes]
    if others := [name for name in overlapping if not name.startswith(CLOSED_RESERVATIONS)]:
        names = [name for name, found in partitions.find(host).items() if nodes & set(hostlist.expand(found.nodes))]
        partitions.ensure(host, partitions.PartitionRequest(names, "closed", {}, by_holder=True), Report())
        report.warnings.append(
            f"All of {', '.join(names)} is closed, since {others[0]} also reserves a node that goes."
        )


def empty(host: Host, names: Collection[str], timeout: float, report: Report) -> None:
    nodes, listed = frozenset(names), hostlist.fold(names)
    users, flags, reserved = frozenset({"root"}), frozenset({"ignore_jobs", "overlap"}), Report()
    reservations.present(host, reservations.ReservationRequest(RESERVATION, nodes, None, None, users, flags), reserved)
    report.changed |= reserved.changed
    _close_partitions_if_reserved(host, nodes, report)

    def working() -> str:
        running = jobs.running(host, lambda job: job.nodes & nodes, nodes)
        holding = reservations.find(host).get(RESERVATION)
        if not holding or not holding.nodes >= nodes:
            raise FleetError(f"Someone reopened {listed} while this run waited for its jobs.")
        return running

    if left := wait_for(working, timeout, slowest=15):
        raise partitions.StillRunning(timeout, listed, left)


def close(host: Host, state: str, queues: Sequence[str], nodes: Collection[str], timeout: float, report: Report) -> str:
    """Closes whole queues and single nodes, and waits. Says which jobs still run, if any."""
    if queues and nodes:
        # Both are closed before either is waited for.
        with suppress(partitions.StillRunning):
            empty(host, nodes, 0, report)
    try:
        if queues:
            request = partitions.PartitionRequest(queues, state, {}, timeout=timeout, by_holder=True)
            partitions.ensure(host, request, report)
        if nodes:
            empty(host, nodes, timeout, report)
    except partitions.StillRunning as busy:
        return busy.running
    return ""


def reopen(host: Host, report: Report) -> None:
    partitions.ensure(host, partitions.PartitionRequest(None, "reopened", {}, by_holder=True), report)
    reservations.absent(host, RESERVATION, report)
