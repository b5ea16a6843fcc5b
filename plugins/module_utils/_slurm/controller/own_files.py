"""Our two files on the controller. Each node's lines change on their own, so the others' stay as they are."""

from __future__ import annotations

import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass

from ..._host import files
from ..._host.errors import Refusal
from .. import conf, hostlist
from ..node import membership

# No folder in the names: a configless controller hands out only the files beside slurm.conf.
NODES, GRES = "gpufleet-nodes.conf", "gpufleet-gres.conf"


@dataclass(frozen=True)
class Definition:
    """What one node asks of the controller. None leaves that part alone."""

    name: str
    line: str | None = None
    gres_lines: Sequence[str] | None = None
    partitions: Sequence[str] = ()
    # For a controller that cannot resolve the host's name.
    hostname: str = ""
    address: str = ""


def names(text: str) -> set[str]:
    return {name for line in conf.records(text, "nodename") for name in hostlist.expand(line["nodename"])}


def lines_by_node(text: str) -> dict[str, list[str]]:
    found: dict[str, list[str]] = {}
    for line, settings in conf.lines(text):
        if "nodename" in settings:
            found.setdefault(settings["nodename"], []).append(" ".join(line.partition("#")[0].split()))
    return found


def with_nodes(text: str, wanted: Mapping[str, Sequence[str]]) -> str:
    """A node's lines take the place of its former ones. New nodes go to the end."""
    newline, left = files.newline_of(text), dict(wanted)
    result = [] if text.strip() else [files.MANAGED + newline]
    for line, settings in conf.lines(text):
        named = settings.get("nodename", "")
        if named in wanted:
            result += (each + newline for each in left.pop(named, ()))
        elif shared := set(hostlist.expand(named)) & set(wanted):
            raise Refusal(f"Give {hostlist.fold(shared)} a line of its own, in place of this one: {line.strip()}")
        else:
            result.append(line if line.endswith("\n") else line + newline)
    return "".join([*result, *(line + newline for name in sorted(left) for line in left[name])])


def with_partitions(text: str, new: Collection[str]) -> str:
    """No partition is ever removed, since Slurm drops the jobs that wait in a partition that is gone."""
    return text + "".join(line + files.newline_of(text) for name in sorted(new) for line in membership.new_lines(name))


def check_name(name: str) -> None:
    if not re.fullmatch(r"\w[\w.-]*", name, re.ASCII) or name.upper() == "DEFAULT":
        raise Refusal(
            f"{name[:80]!r} cannot be the name of a node or partition: use letters, digits and _.-, and not DEFAULT."
        )
