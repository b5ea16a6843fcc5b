"""Talks to the Slurm controller through scontrol and squeue.

Both exit 0 when their output is cut. A reply that stops within a record is refused. A list has no end mark, so what it
lacks is asked for again: by name where there is one, and otherwise with the whole list.
"""

from __future__ import annotations

import os
import re
import shlex
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from functools import partial

from ..._host.commands import Result
from ..._host.errors import FleetError, Refusal
from ..._host.host import Host, once
from .. import hostlist
from . import nodes
from .nodes import Node

FINISHED = "COMPLETED CANCELLED FAILED TIMEOUT NODE_FAIL PREEMPTED BOOT_FAIL DEADLINE OUT_OF_MEMORY REVOKED"
# Above this, one question about all nodes is cheaper than one about each.
FEW_NODES = 4
TOO_SLOW = "Socket timed out"
NOT_FOUND = re.compile(r"(?m)^Node (\S+) not found$\n?")
# An empty line ends each record.
END_OF_RECORDS = re.compile(r"\n\r?\n\Z|\ANo \w+ in the system\r?\n\Z")
# The last key of slurm.conf, or the line on the controller that follows all keys.
END_OF_CONFIG = re.compile(r"(?m)^(X11Parameters |Slurmctld\().*\n")


def slurm(host: Host, *argv: str, utc: bool = False) -> Result:
    # A user's SQUEUE_USERS or SQUEUE_PARTITION would hide jobs.
    filters = {name: None for name in (*os.environ, *host.environment) if name.startswith(("SQUEUE_", "SCONTROL_"))}
    zone = {"TZ": "UTC0"} if utc else {}
    env = {**filters, **zone, "SLURM_TIME_FORMAT": "standard", "SLURM_JSON": None}
    for _attempt in range(host.slurm_attempts if argv[0] == "squeue" or "show" in argv else 1):
        done = host.run(*argv, timeout=90, env=env)
        if done.ok or TOO_SLOW not in done.said:
            break
    return done


def _complete_reply(host: Host, is_complete: Callable[[Result], object], *argv: str, utc: bool = False) -> Result:
    for _attempt in range(2):
        done = slurm(host, *argv, utc=utc)
        if is_complete(done):
            return done
        done.checked()
    raise FleetError(f"The output of `{shlex.join(argv)}` is cut short, after {len(done.out)} characters.")


def lines(host: Host, *argv: str) -> str:
    """The output of a command that prints whole lines, or nothing."""
    return _complete_reply(host, lambda done: done.ok and done.out[-1:] in ("", "\n"), *argv).out


def queue(host: Host, columns: str, *options: str) -> str:
    """Every job that the controller still has, with times in UTC. The first column must be the job's id."""
    # The header tells an empty queue from an empty reply.
    header = re.compile(r"(?m)^JOBID\|.*\n")
    argv = ("squeue", "--all", "--states=all", f"--format={columns}", *options)
    shown = _complete_reply(
        host, lambda done: done.ok and header.search(done.out) and done.out.endswith("\n"), *argv, utc=True
    )
    return header.sub("", shown.out)


def _show_nodes(host: Host, *names: str) -> dict[str, Node | None]:
    """None for a name that the controller says it does not know."""

    def unknown(done: Result) -> list[str]:
        # Warnings about the config may come with it.
        return NOT_FOUND.findall(f"{done.out}\n{done.err}")

    def is_complete(done: Result) -> object:
        text = NOT_FOUND.sub("", done.out)
        return (done.ok or unknown(done)) and (END_OF_RECORDS.search(text) if text else unknown(done))

    shown = _complete_reply(host, is_complete, "scontrol", "--all", "show", "node", *names)
    return {**dict.fromkeys(unknown(shown)), **{node.name: node for node in nodes.parse(NOT_FOUND.sub("", shown.out))}}


def _named(host: Host, names: Sequence[str]) -> dict[str, Node | None]:
    found: dict[str, Node | None] = {}
    if len(names) > FEW_NODES:
        wanted = set(names)
        found = {name: node for name, node in _show_nodes(host).items() if name in wanted}
        if len(missing := wanted - set(found)) > FEW_NODES:
            found |= _show_nodes(host, hostlist.fold(missing))
    for name in names:
        if name not in found:
            found |= _show_nodes(host, name)
    return found


def _jobs_by_node(host: Host, *options: str) -> dict[str, set[str]]:
    jobs: dict[str, set[str]] = {}
    for job, state, hosts in re.findall(r"(?m)^(\S+)\|(\w+)\|(\S+)$", queue(host, "%i|%T|%N", *options)):
        if state not in ("PENDING", *FINISHED.split()):
            for name in hostlist.expand(hosts):
                jobs.setdefault(name, set()).add(job)
    return jobs


def _with_jobs(host: Host, found: list[Node], everywhere: bool) -> list[Node]:
    def on(some: Iterable[Node]) -> str:
        return f"--nodelist={hostlist.fold(node.name for node in some)}"

    def is_in_doubt(node: Node) -> bool:
        # A node that is out of service and empty is about to be changed, and a suspended job may show nowhere else.
        return node.busy or node.has_allocation or (node.out_of_service and not host.in_snapshot)

    jobs = _jobs_by_node(host) if everywhere else _jobs_by_node(host, on(found))
    if doubted := [node for node in found if node.name not in jobs and is_in_doubt(node)]:
        jobs = {**_jobs_by_node(host, on(doubted)), **jobs}
    return [replace(node, jobs=tuple(sorted(jobs.get(node.name, ())))) for node in found]


def find(host: Host, names: Sequence[str] | None = None, jobs: bool = True) -> list[Node]:
    """These nodes, or all. One that the controller does not know is left out."""
    shown = host.confirmed(partial(_show_nodes, host)) if names is None else _named(host, names)
    found = [node for node in shown.values() if node]
    return _with_jobs(host, found, names is None) if found and jobs else found


@once
def node(host: Host, name: str) -> Node | None:
    return next(iter(find(host, [name])), None)


def names_in(given: Iterable[object]) -> list[str]:
    """Ansible splits gpu[1,3] at its comma, so the pieces are joined again."""
    names = hostlist.expand(",".join(map(str, given)))
    if odd := [name for name in names if name.startswith("-") or "/" in name or name.upper() == "ALL"]:
        raise Refusal(f"{odd[0]!r} is not the name of a node.")
    return names


def config(host: Host) -> dict[str, str]:
    shown = _complete_reply(host, lambda done: done.ok and END_OF_CONFIG.search(done.out), "scontrol", "show", "config")
    return dict(reversed(re.findall(r"(?m)^(\S+) +=[ \t]*(.*?)\s*$", shown.out)))


def update(host: Host, names: Iterable[str], state: str | None = None, reason: str | None = None) -> None:
    # scontrol strips one quote from each end of a reason.
    settings = filter(None, [state and f"state={state}", reason and f'reason="{reason}"'])
    slurm(host, "scontrol", "update", f"nodename={hostlist.fold(names)}", *settings).checked()


def delete(host: Host, name: str) -> None:
    slurm(host, "scontrol", "delete", f"nodename={name}").checked()


def _name_of(record: Mapping[str, str]) -> str:
    return " ".join(value for key, value in record.items() if key.endswith("Name"))


def records(host: Host, kind: str) -> list[dict[str, str]]:
    """Partitions, reservations or the topology, with times in UTC."""
    argv = ("scontrol", "--all", "show", kind)

    def read() -> dict[str, dict[str, str]]:
        if kind == "topology":
            # A line is a record here, and there may be none.
            text = lines(host, *argv)
        else:
            text = _complete_reply(host, lambda done: done.ok and END_OF_RECORDS.search(done.out), *argv, utc=True).out
        return {_name_of(record): record for record in parse_records(text)}

    return list(host.confirmed(read).values())


def parse_records(text: str) -> list[dict[str, str]]:
    """The first of a key wins, so that a comment cannot pose as a field."""
    texts = re.split(r"(?m)^(?=\w+Name=)", text)
    found = [dict(reversed(re.findall(r"(?<!\S)(\w+)=(\S*)", each))) for each in texts]
    return [{key: value for key, value in record.items() if value != "(null)"} for record in found if record]


def plain_name(name: str, kind: str) -> str:
    if not re.fullmatch(r"\w[\w.-]*", name, re.ASCII):
        raise Refusal(f"{name[:80]!r} is not the name of a {kind}.")
    return name
