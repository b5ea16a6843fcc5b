# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""Decides a play's hosts from gpufleet_hosts and --limit, and finds what was asked for and would be left out."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field

from ..module_utils._host import wording
from ..module_utils._host.errors import Refusal
from . import host_patterns
from .host_patterns import LOCALHOST, Inventory, Term

# A dynamic inventory lacks a group that has no hosts. These names are known not to be typing mistakes.
FLEET_GROUPS = ("gpu_nodes", "slurm_nodes", "ecs_nodes", "pcluster_gpu_nodes")
NO_HOSTS = "!all"


@dataclass
class Selection:
    # What the play's `hosts` becomes.
    patterns: list[str]
    # Names that match nothing.
    mistakes: list[str] = field(default_factory=list)
    # What --limit asks for and this play cannot give. Another play of the same run may be meant.
    limit_conflicts: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)


def _listed(names: Sequence[str]) -> str:
    return wording.some(dict.fromkeys(names), 10)


def _unknown(terms: Sequence[Term]) -> list[str]:
    # To leave out a host or a group that is not there is no mistake. Ansible warns of it.
    return [name for term in terms if term.operator != "!" for name in term.unknown if name not in FLEET_GROUPS]


def _limit_terms(inventory: Inventory, limit: Sequence[str], selection: Selection) -> list[Term]:
    terms = [inventory.term(written) for written in limit]
    for term in terms:
        if term.is_range and term.hosts:
            # Ansible has applied the limit by now, and has not understood this term.
            raise Refusal(
                f"--limit does not take Slurm's ranges, such as {term.text}. Use -e gpufleet_hosts for those."
            )
    # ansible-pull lists every name that the machine may have in the inventory.
    if limit[0] == "localhost" and limit[-1] == "127.0.0.1":
        return [term for term in terms if not term.unknown]
    if unknown := _unknown(terms):
        selection.mistakes.append(f"The inventory has no {_listed(unknown)}, which --limit names.")
    return terms


def _check_limit(inventory: Inventory, limit: Sequence[str], hosts: list[str], name: str, selection: Selection) -> None:
    terms = _limit_terms(inventory, limit, selection)
    chosen = set(hosts)
    named = [term for term in terms if not term.operator and term.hosts and term.text != "all"]
    outside = [term.text for term in named if chosen.isdisjoint(term.hosts)]
    nothing_left = chosen.isdisjoint(inventory.select(terms))
    # localhost is in a limit for the sake of other plays.
    if not nothing_left:
        outside = [text for text in outside if text not in LOCALHOST]
    if outside:
        selection.limit_conflicts.append(
            f"--limit names {_listed(outside)}, but this playbook runs only on {name}. "
            "Correct the limit, or choose other hosts with -e gpufleet_hosts=PATTERN."
        )
    elif hosts and nothing_left:
        selection.limit_conflicts.append(f"--limit leaves out every host of {name}.")


def _spelled_out(inventory: Inventory, terms: Sequence[Term], hosts: list[str]) -> list[str]:
    if ordered := [term.text for term in terms if inventory.depends_on_host_order(term)]:
        raise Refusal(f"{_listed(ordered)} cannot be combined with a range of Slurm's. List those hosts by name.")
    # With a comma in the text, Ansible does not split a name at a colon or a space.
    return [",".join(hosts) + "," if hosts else NO_HOSTS]


def of_nodes(inventory: Inventory, patterns: Sequence[str], limit: Sequence[str]) -> Selection:
    """`limit` holds the terms of --limit, with its files read."""
    if not patterns:
        return Selection([NO_HOSTS], warnings=["gpufleet_hosts is an empty list, so there is nothing to do."])
    written = host_patterns.split(patterns)
    if not written:
        # Ansible takes a lone comma or space for every host of the inventory.
        raise Refusal("gpufleet_hosts is empty. Name hosts or groups, or leave it unset for gpu_nodes.")
    if written == ["gpu_nodes"] and not inventory.term("gpu_nodes").hosts:
        # An inventory may have only the groups of the schedulers.
        groups = [group for group in ("slurm_nodes", "ecs_nodes") if inventory.term(group).hosts]
        written, patterns = groups or written, groups or patterns
    terms, name = [inventory.term(each) for each in written], _listed(written)
    hosts = inventory.select(terms)
    has_range = any(term.is_range for term in terms)
    selection = Selection(_spelled_out(inventory, terms, hosts) if has_range else list(patterns))

    plain = [term for term in terms if not term.operator]
    if unknown := _unknown(terms):
        selection.mistakes.append(f"The inventory has no {_listed(unknown)}, which gpufleet_hosts names.")
    elif not hosts and (any(term.hosts for term in plain) if plain else inventory.hosts):
        selection.mistakes.append(f"No host matches all of gpufleet_hosts: {name}.")
    elif not hosts:
        selection.warnings.append(f"There is no host in {name}, so there is nothing to do.")
    if has_range and (spared := [each for term in terms if term.operator == "!" for each in term.unknown]):
        selection.warnings.append(f"The inventory has no {_listed(spared)}, which gpufleet_hosts leaves out.")
    if limit:
        _check_limit(inventory, limit, hosts, name, selection)
    return selection


def of_localhost(inventory: Inventory, limit: Sequence[str]) -> Selection:
    selection = Selection(["localhost"])
    allowed = inventory.select([inventory.term(written) for written in limit])
    if limit and set(inventory.term("localhost").hosts).isdisjoint(allowed):
        selection.limit_conflicts.append(
            "This playbook runs on localhost, which --limit leaves out. Remove the limit, or add localhost to it."
        )
    return selection
