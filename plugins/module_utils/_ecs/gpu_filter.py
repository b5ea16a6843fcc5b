"""Keeps ignored GPUs from ECS.

The agent has no setting for that. ecs-init lists every GPU in a file before each start, and the agent registers what
the file holds. So a step between the two takes the ignored ones out.
"""

from __future__ import annotations

import os
import shlex
import sys
from collections.abc import Collection

from .._host import files, systemd
from .._host.host import Host
from .._host.plan import FileChange
from .agent import GPU_INFO

PROGRAM = "/usr/local/lib/gpufleet/ecs-gpu-filter.py"
DROP_IN = "/etc/systemd/system/ecs.service.d/gpufleet-ignored-gpus.conf"
SOURCE = f'''{files.MANAGED}
"""ecs-gpu-filter.py FILE UUID...: takes these GPUs out of the list that ecs-init wrote for the ECS agent."""
import json
import os
import sys

path, ignored = sys.argv[1], sys.argv[2:]
if os.path.exists(path):
    with open(path) as file:
        info = json.load(file)
    info["GPUIDs"] = [uuid for uuid in info["GPUIDs"] or [] if uuid not in ignored]
    for by_uuid in info.values():
        if isinstance(by_uuid, dict):
            for uuid in ignored:
                by_uuid.pop(uuid, None)
    written = os.stat(path)
    with open(path, "w") as file:
        json.dump(info, file)
    # Its age tells whether ecs-init found any GPU at this start.
    os.utime(path, ns=(written.st_atime_ns, written.st_mtime_ns))
'''


def _wanted(host: Host, uuids: Collection[str]) -> dict[str, str]:
    """In an order in which the unit never names a program that is not there."""
    if not uuids:
        return {DROP_IN: "", PROGRAM: ""}
    python = "/usr/bin/python3" if host.exists("/usr/bin/python3") else os.path.realpath(sys.executable)
    command = shlex.join([python, "-I", PROGRAM, str(GPU_INFO), *sorted(uuids)])
    return {PROGRAM: SOURCE, DROP_IN: f"{files.MANAGED}\n[Service]\nExecStartPre={command}\n"}


def changes(host: Host, uuids: Collection[str]) -> tuple[FileChange, ...]:
    """An empty text stands for no file."""
    found = (FileChange(path, host.read(path), text) for path, text in _wanted(host, uuids).items())
    return tuple(change for change in found if (change.before or "") != change.after)


def apply(host: Host, planned: Collection[FileChange]) -> None:
    for change in planned:
        if change.after:
            host.replace(change.path, change.after.encode())
        else:
            host.remove(change.path)
    # NeedDaemonReload misses a drop-in in a new folder.
    in_force = DROP_IN in host.run("systemctl", "show", "--property=DropInPaths", "ecs").out
    if planned or in_force != host.exists(DROP_IN):
        systemd.reload(host)
    elif in_force:
        systemd.reload_for(host, "ecs")
