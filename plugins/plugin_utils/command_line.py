# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""What ansible-playbook was asked for: the limit, and whose playbooks."""

from __future__ import annotations

from pathlib import Path

from ansible import context
from ansible.parsing.dataloader import DataLoader

from ..module_utils._host.errors import Refusal
from . import host_patterns


def limit_terms() -> list[str]:
    """With the lines of each @file in its place. Ansible has checked that those exist."""
    terms: list[str] = []
    written = host_patterns.split([context.CLIARGS.get("subset") or ""])
    for term in written:
        if term.startswith("@"):
            lines = map(str.strip, Path(term[1:]).read_text().splitlines())
            terms += (line for line in lines if line and not line.startswith("#"))
        else:
            terms.append(term)
    if written and not terms:
        raise Refusal(f"--limit {written[0]} names no host, and Ansible would take that for all hosts.")
    return terms


def _is_ours(playbook: str, own_folder: Path, folder: Path) -> bool:
    path = folder / playbook
    if not path.is_file():
        return playbook.startswith("gpufleet.cluster.")
    if path.resolve().parent == own_folder.resolve():
        return True
    entries = DataLoader().load_from_file(str(path.resolve()))
    imports = [entry.get("import_playbook") or entry.get("ansible.builtin.import_playbook") for entry in entries]
    return all(name and _is_ours(str(name), own_folder, path.parent) for name in imports)


def runs_only_our_playbooks(own_folder: Path) -> bool:
    """Directly, or through playbooks that do nothing but import them."""
    return all(_is_ours(playbook, own_folder, Path()) for playbook in context.CLIARGS["args"])


def only_checks_syntax() -> bool:
    return bool(context.CLIARGS.get("syntax"))
