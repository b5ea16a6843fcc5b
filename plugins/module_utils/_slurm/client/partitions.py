"""Partitions: reading them, and changing their state without losing a job."""

from __future__ import annotations

from collections.abc import Collection, Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from pathlib import Path

from ..._host import stored, times
from ..._host.commands import wait_for
from ..._host.errors import FleetError, Refusal
from ..._host.host import Host
from ..._host.report import Report
from .. import hostlist
from . import drains, jobs, slurm_cli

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
class PartitionRequest:
    names: Sequence[str] | None
    state: str | None
    limits: Mapping[str, str]
    allow_terminate: bool = False
    timeout: float | None = None
    # Asked by a capacity playbook that holds the cluster, and so knows whether an update is under way.
    by_holder: bool = False


class StillRunning(FleetError):
    def __init__(self, timeout: float, where: str, listed: str) -> None:
        self.running = f"{where} still runs the jobs {listed}"
        super().__init__(f"After {timeout:g} seconds {self.running}. No job was touched.")


def parse(record: Mapping[str, str]) -> Partition:
    limits = {key: times.limit_text(times.limit_minutes(record[name], name)) for key, name in LIMITS.items()}
    return Partition(record["PartitionName"], record["State"], record.get("Nodes", ""), **limits)


def find(host: Host) -> dict[str, Partition]:
    return {partition.name: partition for partition in map(parse, slurm_cli.records(host, "partition"))}


def _record(host: Host) -> tuple[dict[str, str], list[str]]:
    """The former states, and those of the partitions that were closed for an update."""
    advice = "Check the partitions by hand, then remove the file."
    values = stored.load(host, CLOSED, FORMAT, {"former_states": stored.OBJECT}, advice) or {}
    former: dict[str, str] = values.get("former_states", {})
    if odd := [name for name, state in former.items() if state not in STATES]:
        raise stored.Damaged(CLOSED, f"the state of {odd[0]} is none of {', '.join(STATES)}", advice)
    # 1.2.0 did not write it.
    for_update = values.get("for_update", [])
    if not isinstance(for_update, list):
        raise stored.Damaged(CLOSED, "for_update is not a list", advice)
    return former, for_update


def closed(host: Host) -> dict[str, str]:
    return _record(host)[0]


def _save_former_states(host: Host, former: Mapping[str, str], for_update: Collection[str] = ()) -> None:
    found = _record(host)
    marked = sorted(name for name in former if name in for_update or name in found[1])
    if not former:
        host.remove(CLOSED)
    elif (former, marked) != found:
        stored.save(host, CLOSED, FORMAT, {"former_states": former, "for_update": marked})


def _nodes_of(partitions: Sequence[Partition]) -> set[str]:
    return {node for partition in partitions for node in hostlist.expand(partition.nodes)}


def _running_jobs(host: Host, partitions: Sequence[Partition], shared_nodes: bool) -> str:
    """ParallelCluster terminates a partition's nodes, so there the jobs of other partitions on them count too."""
    names = {partition.name for partition in partitions}
    if not names:
        return ""
    nodes = _nodes_of(partitions)
    return jobs.running(
        host, lambda job: names.intersection(job.partitions) or (shared_nodes and nodes & job.nodes), nodes
    )


def next_state(current: str, asked: str | None, former: str | None) -> str:
    if asked == "closed":
        return "DOWN" if current in STARTS_JOBS else current
    if asked == "reopened":
        # INACTIVE is not our doing: a stopped fleet, or an admin. Starting a fleet sets every partition UP.
        return former if former and current in ("DOWN", "UP") else current
    return asked.upper() if asked else current


def _update(host: Host, before: Partition, after: Partition) -> None:
    keys = {"state": "State", **LIMITS}
    changed = [key for key in keys if getattr(after, key) != getattr(before, key)]
    if settings := [f"{keys[key]}={getattr(after, key)}" for key in changed]:
        slurm_cli.slurm(host, "scontrol", "update", f"PartitionName={before.name}", *settings).checked()


def _await_empty(host: Host, partitions: Sequence[Partition], timeout: float, shared_nodes: bool) -> None:
    names = ", ".join(partition.name for partition in partitions)

    def working() -> str:
        listed, known = _running_jobs(host, partitions, shared_nodes), find(host)
        if any(known.get(partition.name, partition).state in STARTS_JOBS for partition in partitions):
            raise FleetError(f"Someone reopened {names} while this run waited for its jobs.")
        return listed

    if left := wait_for(working, timeout, slowest=15):
        raise StillRunning(timeout, names, left)


def _named(request: PartitionRequest, known: Mapping[str, Partition], former: Mapping[str, str]) -> list[Partition]:
    if request.names is None and request.state != "reopened":
        raise Refusal("name is required, except with state=reopened.")
    if unknown := [name for name in request.names or () if name not in known]:
        raise Refusal(f"Slurm has no partition {unknown[0]}. It has {', '.join(known)}.")
    return [found for name, found in known.items() if name in (former if request.names is None else request.names)]


def _without_updating(host: Host, named: list[Partition], request: PartitionRequest, report: Report) -> list[Partition]:
    """This host cannot see whether an update is over, so only a name overrules the playbook that closed for it."""
    marked = _record(host)[1]
    updating = [found.name for found in named if found.name in marked]
    if request.state != "reopened" or request.by_holder or not updating:
        return named
    cause = f"A capacity playbook closed {', '.join(updating)} for an update that terminates nodes."
    if request.names is not None:
        report.warnings.append(f"{cause} If that update is not over, a job that starts now may be lost.")
        return named
    report.warnings.append(f"{cause} It stays closed. Run that playbook again, or give its name to reopen it now.")
    return [found for found in named if found.name not in updating]


def _close(host: Host, partitions: Sequence[Partition], by_holder: bool) -> dict[str, Partition]:
    states = {found.name: found.state for found in partitions}
    _save_former_states(host, states | closed(host), list(states) if by_holder else ())
    now = {found.name: replace(found, state=next_state(found.state, "closed", None)) for found in partitions}
    for found in partitions:
        _update(host, found, now[found.name])
    return now


def _clear_former_states(
    host: Host, request: PartitionRequest, wanted: Mapping[str, Partition], known: Mapping[str, Partition]
) -> None:
    def is_done(name: str, former: str) -> bool:
        # One that a stopped fleet holds INACTIVE is reopened by a later run.
        return name in wanted and (request.state != "reopened" or wanted[name].state in (former, *STARTS_JOBS))

    left = {name: former for name, former in closed(host).items() if name in known and not is_done(name, former)}
    _save_former_states(host, left)


def ensure(host: Host, request: PartitionRequest, report: Report) -> None:
    known, former = find(host), closed(host)
    named, on_parallelcluster = _named(request, known, former), drains.is_parallelcluster(slurm_cli.config(host))
    named = _without_updating(host, named, request, report)
    if request.state == "closed" and on_parallelcluster:
        # Nodes are about to go, and a site's own partition could still start a job on them.
        nodes = _nodes_of(named)
        named = [found for found in known.values() if found in named or nodes & _nodes_of([found])]
    states = {found.name: next_state(found.state, request.state, former.get(found.name)) for found in named}
    wanted = {found.name: replace(found, state=states[found.name], **request.limits) for found in named}
    protects_jobs = on_parallelcluster and not request.allow_terminate
    ending = [found for found in named if found.state != "INACTIVE" and wanted[found.name].state == "INACTIVE"]
    if protects_jobs and request.timeout is None and (working := _running_jobs(host, ending, on_parallelcluster)):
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
        known |= _close(host, named, request.by_holder)
        if request.timeout is not None:
            _await_empty(host, named, request.timeout, on_parallelcluster)
    elif ending and (protects_jobs or request.timeout is not None):
        known |= _close(host, ending, by_holder=False)
        _await_empty(host, ending, request.timeout or 0, on_parallelcluster)
    for name in wanted:
        _update(host, known[name], wanted[name])
    if request.state not in (None, "closed"):
        _clear_former_states(host, request, wanted, known)
