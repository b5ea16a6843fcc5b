#!/usr/bin/python
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later

from __future__ import annotations

DOCUMENTATION = r"""
module: docker_runtime
short_description: Register a Docker runtime and make it the default, with no restart
version_added: 1.0.0
description:
  - Merges the runtime into C(daemon.json), reloads the daemon and asks it whether the change took.
    If not, the file is put back. Running containers keep running.
  - Reads the flags that C(dockerd) has now and would get at its next start. A runtime that a flag registers keeps that
    program, and nothing is written that would keep Docker from starting.
  - A file that is not plain JSON, has a key twice, or is over 4 MiB or 32 levels deep is refused and left as it is.
author: gpufleet (@gpufleet)
extends_documentation_fragment: gpufleet.cluster.attributes.check_and_diff
options:
  name:
    description: The runtime's name.
    type: str
    default: nvidia
  executable:
    description:
      - The runtime's program, which must exist.
      - By default the one that is registered already; failing that, C(nvidia-container-runtime) for V(nvidia).
    type: path
  default:
    description:
      - V(true) makes it the default runtime. V(false) goes back to C(runc) if it is.
      - Unset, the default stays as it is.
    type: bool
  config_file:
    description: By default the file that the daemon reads, usually C(/etc/docker/daemon.json).
    type: path
  reload:
    description: Apply the change to the daemon, starting it if it is stopped. V(false) edits the file only.
    type: bool
    default: true
  state:
    description: V(absent) removes the runtime, unless a running container uses it.
    type: str
    choices: [present, absent]
    default: present
attributes:
  diff_mode:
    description: Shows the keys C(runtimes) and C(default-runtime) only, since others may hold secrets.
"""

EXAMPLES = r"""
- name: Make nvidia the default runtime
  gpufleet.cluster.docker_runtime:
    default: true

- name: Go back to runc, and keep nvidia for those who ask for it
  gpufleet.cluster.docker_runtime:
    default: false
"""

RETURN = r"""
config_file:
  description: The file that was looked at.
  returned: success
  type: str
config_changed:
  description: Whether that file changed.
  returned: success
  type: bool
executable:
  description: The runtime's program; null when the runtime is absent.
  returned: success
  type: str
daemon_action:
  description: V(reload), V(start), or null.
  returned: success
  type: str
restart_needed:
  description: The default comes from a flag that has changed since Docker started, so only a restart applies it.
  returned: success
  type: bool
"""

from ..module_utils._docker import runtime_change
from ..module_utils._docker.runtime import RuntimeRequest
from ..module_utils._host.host import Host
from ..module_utils._host.module import running

ARGUMENTS = {
    "name": {"type": "str", "default": "nvidia"},
    "executable": {"type": "path"},
    "default": {"type": "bool"},
    "config_file": {"type": "path"},
    "reload": {"type": "bool", "default": True},
    "state": {"type": "str", "choices": ["present", "absent"], "default": "present"},
}


def main() -> None:
    host = Host()
    with running(ARGUMENTS) as (params, report):
        request = RuntimeRequest(params["name"], params["executable"], params["default"], params["state"] == "present")
        change = runtime_change.prepare(host, request, params["config_file"], params["reload"])
        if not report.check_mode:
            runtime_change.apply(host, change)
        report.changed, report.warnings = change.changed, list(change.decision.warnings)
        report.values.update(
            diff=change.diff.as_diff(),
            config_file=change.path,
            config_changed=change.text is not None,
            executable=change.decision.program,
            daemon_action=change.action and change.action.value,
            restart_needed=change.decision.needs_restart,
        )


if __name__ == "__main__":
    main()
