# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later

from __future__ import annotations

DOCUMENTATION = r"""
name: play_hosts
short_description: Private. Gives a playbook its hosts, and stops a run that would miss some
version_added: 1.3.0
description:
  - Private to the collection's playbooks, which call it in C(hosts). A task could not do this, since a play with no
    hosts runs none.
  - It expands Slurm's ranges, and hands every other pattern on as it is.
author: gpufleet (@gpufleet)
options:
  _terms:
    description: Patterns, or lists of them. With none, the play is on localhost.
    type: list
    elements: raw
  strict:
    description: Whether hosts that were named and match nothing fail the run. Otherwise they are warned of.
    type: bool
    default: true
"""

EXAMPLES = r"""
- name: Drain GPU nodes
  hosts: "{{ query('gpufleet.cluster.play_hosts', gpufleet_hosts | default('gpu_nodes')) }}"
  tasks: []
"""

RETURN = r"""
_list:
  description: Patterns that Ansible understands.
  type: list
  elements: str
"""

import ast
import contextlib
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from ansible.errors import AnsibleLookupError
from ansible.plugins.lookup import LookupBase
from ansible.utils.display import Display

from ..module_utils._host.errors import Refusal
from ..plugin_utils import command_line, host_selection
from ..plugin_utils.host_patterns import Inventory


def _patterns(value: object) -> list[str]:
    if isinstance(value, str) and value.startswith(("['", '["')):
        # Before 2.19, Ansible reads -e "gpufleet_hosts=['a','b']" as a list.
        with contextlib.suppress(SyntaxError, ValueError):
            value = ast.literal_eval(value)
    if isinstance(value, (list, tuple, set)):
        return [pattern for each in value for pattern in _patterns(each)]
    if value is None or isinstance(value, (bool, Mapping)):
        raise Refusal(f"gpufleet_hosts must be a pattern or a list of patterns, not {value!r:.80}.")
    return [str(value)]


class LookupModule(LookupBase):
    def _select(self, terms: list[Any], variables: Mapping[str, Any]) -> list[str]:
        inventory, limit = Inventory(variables["groups"]), command_line.limit_terms()
        if terms:
            selection = host_selection.of_nodes(inventory, _patterns(terms), limit)
        else:
            selection = host_selection.of_localhost(inventory, limit)
        problems, warnings = list(selection.mistakes), list(selection.warnings)
        own_folder = Path(variables["playbook_dir"])
        # Beside a user's own plays, a limit that skips ours is Ansible's ordinary way to run a part.
        if selection.limit_conflicts and command_line.runs_only_our_playbooks(own_folder):
            problems += selection.limit_conflicts
        else:
            warnings += selection.limit_conflicts
        if problems and self.get_option("strict"):  # type: ignore[no-untyped-call]
            raise Refusal(" ".join(problems))
        for text in (*problems, *warnings):
            Display().warning(f"{variables['ansible_play_name']}: {text}")
        return selection.patterns

    def run(self, terms: list[Any], variables: dict[str, Any] | None = None, **kwargs: Any) -> list[str]:
        self.set_options(direct=kwargs)  # type: ignore[no-untyped-call]
        # Linters check the syntax without the inventory.
        if command_line.only_checks_syntax():
            return [host_selection.NO_HOSTS]
        try:
            return self._select(terms, variables or {})
        except Refusal as refusal:
            raise AnsibleLookupError(str(refusal)) from None
