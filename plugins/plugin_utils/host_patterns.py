# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""Which hosts each term of a pattern matches: by Ansible's rules, or as a range of Slurm's.

Ansible's own matcher is not given to plugins. It also prints or raises when a term matches nothing.
"""

from __future__ import annotations

import fnmatch
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

from ansible.inventory.manager import split_host_pattern

from ..module_utils._host.errors import Refusal
from ..module_utils._slurm import hostlist

LOCALHOST = ("localhost", "127.0.0.1", "::1")
_NUMBERS = re.compile(r"\[[0-9]+(?:[,-][0-9]+)*\]")
_SUBSCRIPT = re.compile(r"(.+)\[(?:(-?[0-9]+)|([0-9]+)[:-]([0-9]*))\]")


@dataclass(frozen=True)
class Term:
    # "", "&" or "!".
    operator: str
    text: str
    hosts: Sequence[str]
    # The term itself, or those names of a range that the inventory lacks.
    unknown: Sequence[str] = ()
    is_range: bool = False


def split(patterns: Iterable[str]) -> list[str]:
    """As Ansible does, but not at the comma of gpu[1,3]."""
    masked = [_NUMBERS.sub(lambda found: found[0].replace(",", "\0"), pattern) for pattern in patterns]
    return [term.replace("\0", ",") for term in split_host_pattern(masked)]


def _subscripted(hosts: list[str], subscript: re.Match[str]) -> list[str]:
    index, first, last = subscript.groups()[1:]
    if index is None and (not last or int(last)):
        return hosts[int(first) : int(last) + 1 if last else None]
    # Ansible reads [2:0] as [2].
    at = int(index or first)
    return [hosts[at]] if -len(hosts) <= at < len(hosts) else []


def _as_range(text: str) -> list[str]:
    if text.startswith("~") or not _NUMBERS.search(text):
        return []
    try:
        return hostlist.expand(text)
    except Refusal:
        # It may be Ansible's, as gpu*[0] is. If not, it is reported as matching nothing.
        return []


class Inventory:
    def __init__(self, groups: Mapping[str, Sequence[str]]) -> None:
        self.groups = groups
        self.hosts = dict.fromkeys(groups["all"])
        self.localhost = next((host for host in self.hosts if host in LOCALHOST), "localhost")

    def _by_name(self, text: str) -> list[str] | None:
        """None if nothing has such a name. An empty group gives an empty list."""
        if text.startswith("~") or re.search(r"[*?[]", text):
            try:
                matches = re.compile(text[1:] if text.startswith("~") else fnmatch.translate(text)).match
            except re.error as error:
                raise Refusal(f"{text} is not a valid regular expression: {error}.") from None
            groups, hosts = list(filter(matches, self.groups)), list(filter(matches, self.hosts))
        else:
            groups = [text] if text in self.groups else []
            hosts = [text] if text in self.hosts and (not groups or "." in text) else []
        found = [*(host for group in groups for host in self.groups[group]), *hosts]
        if not found and text in LOCALHOST:
            return [self.localhost]
        return found if found or groups else None

    def _by_ansibles_rules(self, text: str) -> list[str] | None:
        if text.startswith("~") or not (subscript := _SUBSCRIPT.fullmatch(text)):
            return self._by_name(text)
        hosts = self._by_name(subscript[1])
        return (_subscripted(hosts, subscript) or None) if hosts else hosts

    def depends_on_host_order(self, term: Term) -> bool:
        """Whether it is like gpu*[0]. Ansible counts hosts in the order of reading, which plugins cannot see."""
        if term.is_range or term.text in self.hosts or term.text.startswith("~"):
            return False
        subscript = _SUBSCRIPT.fullmatch(term.text)
        return bool(subscript and subscript[1] not in self.groups)

    def term(self, written: str) -> Term:
        if written in self.hosts:
            return Term("", written, [written])
        operator, text = (written[0], written[1:]) if written[0] in "&!" else ("", written)
        hosts = None if "," in text else self._by_ansibles_rules(text)
        names = _as_range(text)
        present = [name for name in names if name in self.hosts]
        if (present and not hosts) or (len(names) > 1 and hosts is None):
            unknown = [name for name in names if name not in self.hosts] if present else [text]
            return Term(operator, text, present, unknown, is_range=True)
        if hosts and present and len(names) > 1 and set(hosts) != set(present):
            raise Refusal(
                f"{text} means {hostlist.fold(hosts)[:200]} to Ansible, and {hostlist.fold(names)[:200]} to Slurm. "
                "List the hosts by name, or write a part of a group as GROUP[FIRST:LAST]."
            )
        return Term(operator, text, hosts or [], [text] if hosts is None else [])

    def select(self, terms: Sequence[Term]) -> list[str]:
        """In Ansible's order: all plain terms, or else all hosts, and then the intersections and exclusions."""
        plain = [term for term in terms if not term.operator]
        hosts = dict.fromkeys(host for term in plain for host in term.hosts) if plain else self.hosts
        excluded = {host for term in terms if term.operator == "!" for host in term.hosts}
        required = [set(term.hosts) for term in terms if term.operator == "&"]
        return [host for host in hosts if host not in excluded and all(host in each for each in required)]
