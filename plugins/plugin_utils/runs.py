# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""Who this run of Ansible is, for the holds that it takes."""

from __future__ import annotations

import getpass
import hashlib
import multiprocessing
import os
import socket
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from ansible import constants, context

from ..module_utils._host.errors import Refusal
from ..module_utils._host.ownership import Run
from ..module_utils._host.processes import Process


def _playbooks() -> str:
    given = context.CLIARGS.get("args")
    # The ad hoc command has a host pattern there.
    names = given if isinstance(given, (list, tuple)) else ["ansible"]
    return " and ".join(Path(name).stem if "/" in name else name.removeprefix("gpufleet.cluster.") for name in names)


def _user() -> str:
    try:
        return getpass.getuser()
    except (KeyError, OSError):
        # A container may run under a number that has no name.
        return str(os.getuid())


def this_run(variables: Mapping[str, Any]) -> Run:
    """The same in each task of one ansible-playbook."""
    # Tasks run in forks of that process.
    pid = (multiprocessing.parent_process() or multiprocessing.current_process()).pid or os.getpid()
    process, machine = Process.of(pid), socket.gethostname()
    # A task can outlive its playbook. A hold in the name of no process would block the next run for a whole lease.
    if process.id_space and not process.birth:
        raise Refusal("The ansible-playbook of this task has ended.")
    # Ansible gives each run a temporary folder with a random name.
    identity = f"{machine} {process} {constants.DEFAULT_LOCAL_TMP}"  # type: ignore[attr-defined]
    if job := variables.get("awx_job_id"):
        title = f"{_playbooks()}, run by AWX job {job}"
    else:
        title = f"{_playbooks()}, run by {_user()}@{machine} (process {pid})"
    return Run(hashlib.sha256(identity.encode()).hexdigest()[:12], title[:200], process)
