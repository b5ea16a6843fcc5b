"""Talks to the Slurm controller through scontrol and squeue."""

from __future__ import annotations

import os
import re
from collections.abc import Iterable, Sequence
from dataclasses import replace

from .._host import snapshot
from .._host.commands import Result, run
from .._host.errors import Refusal
from . import hostlist, nodes
from .nodes import Node

FINISHED = "COMPLETED CANCELLED FAILED TIMEOUT NODE_FAIL PREEMPTED BOOT_FAIL DEADLINE OUT_OF_MEMORY REVOKED"
# Above this, one question about all nodes is cheaper than one about each.
FEW_NODES = 4
TOO_SLOW = "Socket timed out"
_read_attempts = 1


def be_patient() -> None:
    """From now on this process repeats a question that timed out, as they do while slurmctld reads its config."""
    global _read_attempts
    _read_attempts = 6


def slurm(*argv: str, utc: bool = False) -> Result:
    # A user's SQUEUE_USERS or SQUEUE_PARTITION would hide jobs.
    filters = {name: None for name in os.environ if name.startswith(("SQUEUE_", "SCONTROL_"))}
    zone = {"TZ": "UTC0"} if utc else {}
    env = {**filters, **zone, "SLURM_TIME_FORMAT": "standard", "SLURM_JSON": None}
    for _attempt in range(_read_attempts if argv[0] == "squeue" or "show" in argv else 1):
        done = run(*argv, timeout=90, env=env)
        if done.ok or TOO_SLOW not in done.said:
            break
    return done


def queue(columns: str, *options: str) -> str:
    """Every job that the controller still has, with times in UTC."""
    return slurm("squeue", "--all", "--noheader", "--states=all", f"--format={columns}", *options, utc=True).checked()


def _shown(*names: str) -> list[Node]:
    shown = slurm("scontrol", "--all", "show", "node", *names)
    # Warnings about the config may come with it.
    unknown = "NodeName=" not in shown.out and re.search(r"(?m)^Node \S+ not found$", shown.said)
    return [] if unknown else nodes.parse(shown.checked())


def _with_jobs(found: list[Node], everywhere: bool) -> list[Node]:
    where = [] if everywhere else [f"--nodelist={hostlist.fold(node.name for node in found)}"]
    jobs: dict[str, list[str]] = {}
    for job, state, hosts in re.findall(r"(?m)^(\S+)\|(\w+)\|(\S+)$", queue("%i|%T|%N", *where)):
        if state not in ("PENDING", *FINISHED.split()):
            for host in hostlist.expand(hosts):
                jobs.setdefault(host, []).append(job)
    return [replace(node, jobs=tuple(sorted(jobs.get(node.name, ())))) for node in found]


def find(names: Sequence[str] | None = None, jobs: bool = True) -> list[Node]:
    """These nodes, or all. One that the controller does not know is left out."""
    if names is not None and len(names) <= FEW_NODES:
        found = [node for name in names for node in _shown(name)]
    else:
        wanted = set(names or ())
        found = [node for node in _shown() if names is None or node.name in wanted]
    return _with_jobs(found, names is None) if found and jobs else found


@snapshot.once
def node(name: str) -> Node | None:
    return next(iter(find([name])), None)


def names_in(given: Iterable[object]) -> list[str]:
    """Ansible splits gpu[1,3] at its comma, so the pieces are joined again."""
    names = hostlist.expand(",".join(map(str, given)))
    if odd := [name for name in names if name.startswith("-") or "/" in name or name.upper() == "ALL"]:
        raise Refusal(f"{odd[0]!r} is not the name of a node.")
    return names


def config() -> dict[str, str]:
    shown = slurm("scontrol", "show", "config").checked()
    return dict(reversed(re.findall(r"(?m)^(\S+) +=[ \t]*(.*?)\s*$", shown)))


def update(names: Iterable[str], state: str | None = None, reason: str | None = None) -> None:
    # scontrol strips one quote from each end of a reason.
    settings = [f"state={state}"] * bool(state) + [f'reason="{reason}"'] * bool(reason)
    slurm("scontrol", "update", f"nodename={hostlist.fold(names)}", *settings).checked()


def delete(name: str) -> None:
    slurm("scontrol", "delete", f"nodename={name}").checked()


def records(kind: str) -> list[dict[str, str]]:
    """Partitions or reservations, with times in UTC."""
    return parse_records(slurm("scontrol", "--all", "show", kind, utc=True).checked())


def parse_records(text: str) -> list[dict[str, str]]:
    """The first of a key wins, so that a comment cannot pose as a field."""
    found = [
        dict(reversed(re.findall(r"(?<!\S)(\w+)=(\S*)", record))) for record in re.split(r"(?m)^(?=\w+Name=)", text)
    ]
    return [{key: value for key, value in record.items() if value != "(null)"} for record in found if record]


def plain_name(name: str, kind: str) -> str:
    if not re.fullmatch(r"\w[\w.-]*", name, re.ASCII):
        raise Refusal(f"{name[:80]!r} is not the name of a {kind}.")
    return name
