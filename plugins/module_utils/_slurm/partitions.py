"""Partitions: reading them, and changing their state without losing a job."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from pathlib import Path

from .._host import stored, times
from .._host.commands import wait_for
from .._host.errors import FleetError, Refusal
from .._host.report import Report
from . import client, drains, hostlist, jobs

# The states that `closed` found, which `reopened` puts back.
CLOSED = Path("/var/lib/gpufleet/closed-partitions.json")
FORMAT = 1
STARTS_JOBS = ("UP", "DRAIN")
STATES = (*STARTS_JOBS, "DOWN", "INACTIVE")
LIMITS = {"default_time": "DefaultTime", "max_time": "MaxTime"}


@dataclass(frozen=True)
class Partition:
    name: str
    state: str
    nodes: str = ""
    default_time: str = "UNLIMITED"
    max_time: str = "UNLIMITED"


@dataclass(frozen=True)
class Request:
    names: Sequence[str] | None
    state: str | None
    limits: Mapping[str, str]
    allow_terminate: bool = False
    timeout: float | None = None


def parse(record: Mapping[str, str]) -> Partition:
    limits = {key: times.limit_text(times.limit_minutes(record[name], name)) for key, name in LIMITS.items()}
    return Partition(record["PartitionName"], record["State"], record.get("Nodes", ""), **limits)


def find() -> dict[str, Partition]:
    return {partition.name: partition for partition in map(parse, client.records("partition"))}


def closed() -> dict[str, str]:
    way_out = "Check the partitions by hand, then remove the file."
    values = stored.load(CLOSED, FORMAT, {"former_states": stored.OBJECT}, way_out)
    former: dict[str, str] = values["former_states"] if values else {}
    if odd := [name for name, state in former.items() if state not in STATES]:
        raise stored.Damaged(CLOSED, f"the state of {odd[0]} is none of {', '.join(STATES)}", way_out)
    return former


def _remember(former: Mapping[str, str]) -> None:
    if not former:
        CLOSED.unlink(missing_ok=True)
    elif former != closed():
        stored.save(CLOSED, FORMAT, {"former_states": former})


def _nodes_of(partitions: Sequence[Partition]) -> set[str]:
    return {node for partition in partitions for node in hostlist.expand(partition.nodes)}


def _working(partitions: Sequence[Partition], shared_nodes: bool) -> str:
    """ParallelCluster terminates a partition's nodes, so there the jobs of other partitions on them count too."""
    names = {partition.name for partition in partitions}
    if not names:
        return ""
    nodes = _nodes_of(partitions)
    return jobs.running(lambda job: names.intersection(job.partitions) or (shared_nodes and nodes & job.nodes), nodes)


def next_state(current: str, asked: str | None, former: str | None) -> str:
    if asked == "closed":
        return "DOWN" if current in STARTS_JOBS else current
    if asked == "reopened":
        # INACTIVE is not our doing: a stopped fleet, or an admin. Starting a fleet sets every partition UP.
        return former if former and current in ("DOWN", "UP") else current
    return asked.upper() if asked else current


def _update(before: Partition, after: Partition) -> None:
    keys = {"state": "State", **LIMITS}
    if settings := [
        f"{name}={getattr(after, key)}" for key, name in keys.items() if getattr(after, key) != getattr(before, key)
    ]:
        client.slurm("scontrol", "update", f"PartitionName={before.name}", *settings).checked()


def _await_empty(partitions: Sequence[Partition], timeout: float, shared_nodes: bool) -> None:
    names = ", ".join(partition.name for partition in partitions)

    def working() -> str:
        listed, known = _working(partitions, shared_nodes), find()
        if any(known.get(partition.name, partition).state in STARTS_JOBS for partition in partitions):
            raise FleetError(f"Someone reopened {names} while this run waited for its jobs.")
        return listed

    if left := wait_for(working, timeout, slowest=15):
        raise FleetError(f"After {timeout:g} seconds {names} still runs the jobs {left}. No job was touched.")


def _named(request: Request, known: Mapping[str, Partition], former: Mapping[str, str]) -> list[Partition]:
    if request.names is None and request.state != "reopened":
        raise Refusal("name is required, except with state=reopened.")
    if unknown := [name for name in request.names or () if name not in known]:
        raise Refusal(f"Slurm has no partition {unknown[0]}. It has {', '.join(known)}.")
    return [found for name, found in known.items() if name in (former if request.names is None else request.names)]


def _close(partitions: Sequence[Partition]) -> dict[str, Partition]:
    _remember({found.name: found.state for found in partitions} | closed())
    now = {found.name: replace(found, state=next_state(found.state, "closed", None)) for found in partitions}
    for found in partitions:
        _update(found, now[found.name])
    return now


def _forget(request: Request, wanted: Mapping[str, Partition], known: Mapping[str, Partition]) -> None:
    def settled(name: str, former: str) -> bool:
        # One that a stopped fleet holds INACTIVE is reopened by a later run.
        return name in wanted and (request.state != "reopened" or wanted[name].state in (former, *STARTS_JOBS))

    _remember({name: former for name, former in closed().items() if name in known and not settled(name, former)})


def ensure(request: Request, report: Report) -> None:
    known, former = find(), closed()
    named, on_parallelcluster = _named(request, known, former), drains.is_parallelcluster(client.config())
    if request.state == "closed" and on_parallelcluster:
        # Nodes are about to go, and a site's own partition could still start a job on them.
        nodes = _nodes_of(named)
        named = [found for found in known.values() if found in named or nodes & _nodes_of([found])]
    wanted = {
        found.name: replace(
            found, state=next_state(found.state, request.state, former.get(found.name)), **request.limits
        )
        for found in named
    }
    careful = on_parallelcluster and not request.allow_terminate
    ending = [found for found in named if found.state != "INACTIVE" and wanted[found.name].state == "INACTIVE"]
    if careful and request.timeout is None and (working := _working(ending, on_parallelcluster)):
        if request.state != "reopened":
            raise Refusal(
                "ParallelCluster terminates the nodes of an inactive partition, and with them the jobs "
                f"{working}. Set wait, or allow_terminate if that is intended."
            )
        report.warnings.append(
            f"{', '.join(found.name for found in ending)} was INACTIVE, and is left running its jobs."
        )
        wanted, ending = wanted | {found.name: found for found in ending}, []
    report.values["partitions"] = [asdict(found) for found in wanted.values()]
    if changed := [name for name in wanted if wanted[name] != known[name]]:
        report.change(*({name: asdict(side[name]) for name in changed} for side in (known, wanted)))
    if report.check_mode:
        return
    # Closing comes first, so that no job starts between the last look and the nodes' end.
    if request.state == "closed":
        known |= _close(named)
        if request.timeout is not None:
            _await_empty(named, request.timeout, on_parallelcluster)
    elif ending and (careful or request.timeout is not None):
        known |= _close(ending)
        _await_empty(ending, request.timeout or 0, on_parallelcluster)
    for name in wanted:
        _update(known[name], wanted[name])
    if request.state not in (None, "closed"):
        _forget(request, wanted, known)
