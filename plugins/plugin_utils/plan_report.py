# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""The plans of many hosts as text. What several hosts share is printed once."""

from __future__ import annotations

import difflib
from collections.abc import Hashable, Iterable, Iterator, Mapping
from typing import Any, TypeVar

from ..module_utils._host import wording
from ..module_utils._node.components import NAMES
from ..module_utils._slurm import hostlist

Key = TypeVar("Key", bound=Hashable)
# By host and then by role: changes, warnings and diffs.
Plans = Mapping[str, Mapping[str, Mapping[str, Any]]]


def folded(pairs: Iterable[tuple[Key, str]]) -> dict[Key, str]:
    """The hosts that have each key, as a list such as gpu[01-64]."""
    hosts: dict[Key, list[str]] = {}
    for key, host in pairs:
        hosts.setdefault(key, []).append(host)
    return {key: wording.one_line(hostlist.fold(names)) for key, names in hosts.items()}


def _in_order(plans: Plans) -> list[tuple[str, str, Mapping[str, Any]]]:
    entries = [(host, role, plan) for host, roles in plans.items() for role, plan in roles.items()]
    return sorted(entries, key=lambda entry: NAMES.index(entry[1]) if entry[1] in NAMES else -1)


def _merged(texts: Iterable[str]) -> list[str]:
    """Files that are written one after another share a line."""
    lines: list[str] = []
    for text in texts:
        if lines and text.startswith("write /") and lines[-1].startswith("write /") and len(lines[-1] + text) < 112:
            lines[-1] += f", {text.removeprefix('write ')}"
        else:
            lines.append(text)
    return lines


def _sections(plans: Plans, disturbs: bool) -> Iterator[str]:
    shared = folded(
        ((role, tuple(change["text"] for change in plan["changes"] if change["disturbs"] == disturbs)), host)
        for host, role, plan in _in_order(plans)
    )
    for (role, texts), hosts in shared.items():
        if texts:
            yield f"{'DISTURBS WORK: ' if disturbs else ''}{role} on {hosts}:"
            yield from (f"  - {wording.one_line(text)}" for text in _merged(texts))


def changes(plans: Plans) -> list[str]:
    return [*_sections(plans, disturbs=True), *_sections(plans, disturbs=False)]


def diffs(plans: Plans) -> list[str]:
    shared = folded(
        ((diff["path"], diff["before"] or "", diff["after"]), host)
        for host, _role, plan in _in_order(plans)
        for diff in plan["diffs"]
    )
    lines = []
    for (path, before, after), hosts in shared.items():
        hunks = list(difflib.unified_diff(before.splitlines(), after.splitlines(), lineterm=""))
        # A whole file that is new or removed needs no line numbers.
        lines += [f"=== {path} on {hosts}", *hunks[2 if before and after else 3 :]]
    return [wording.one_line(line.expandtabs()) for line in lines]


def warnings(plans: Plans) -> list[str]:
    shared = folded((text, host) for host, _role, plan in _in_order(plans) for text in plan["warnings"])
    return [f"{hosts}: {text}" for text, hosts in shared.items()]


def summary(plans: Plans, unplanned: int, check_mode: bool) -> str:
    """`unplanned` hosts have refused, failed or were not reached."""
    by_host = [[change for plan in roles.values() for change in plan["changes"]] for roles in plans.values()]
    changing = sum(map(bool, by_host))
    disturbed = sum(any(change["disturbs"] for change in each) for each in by_host)
    text = f"Plan: {changing:,} of {wording.counted(len(plans) + unplanned, 'host')} to change"
    if changing:
        text += f", {disturbed:,} of them in a way that disturbs work" if disturbed else ", and no work is disturbed"
    if unplanned:
        text += f". {wording.counted(unplanned, 'host')} got no plan, for the reasons above"
    return f"{text}. This is check mode, so nothing was changed." if check_mode and changing else f"{text}."
