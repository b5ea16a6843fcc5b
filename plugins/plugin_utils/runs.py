# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""Who this run of Ansible is, for the holds that it takes."""

from __future__ import annotations

import hashlib
import multiprocessing
import os
import socket
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from ansible import constants, context

from ..module_utils._host.ownership import Run
from ..module_utils._host.processes import Process


def this_run(variables: Mapping[str, Any]) -> Run:
    """The same in each task of one ansible-playbook."""
    # Tasks run in forks of that process.
    pid = (multiprocessing.parent_process() or multiprocessing.current_process()).pid or os.getpid()
    process, machine = Process.of(pid), socket.gethostname()
    # Ansible gives each run a temporary folder with a random name.
    identity = f"{machine} {process} {constants.DEFAULT_LOCAL_TMP}"  # type: ignore[attr-defined]
    names = (Path(name).name.removesuffix(".yml") for name in context.CLIARGS.get("args") or ["ansible"])
    playbook = " and ".join(name.removeprefix("gpufleet.cluster.") for name in names)
    if job := variables.get("awx_job_id"):
        title = f"{playbook}, run by AWX job {job}"
    else:
        title = f"{playbook}, run by {os.environ.get('USER', os.getuid())}@{machine} (process {pid})"
    return Run(hashlib.sha256(identity.encode()).hexdigest()[:12], title[:200], process)
