#!/usr/bin/python
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later

from __future__ import annotations

DOCUMENTATION = r"""
module: slurm_node_state
short_description: Drain and resume Slurm nodes without touching jobs or other people's drains
version_added: 1.0.0
description:
  - Runs as root or SlurmUser, on any host where C(scontrol) works.
  - "Its reasons start with C(gpufleet: ), and it resumes only nodes with such a reason. A node that someone else took
    out of service keeps its state and its reason."
  - If the controller does not know one of the nodes, none is changed.
author: gpufleet (@gpufleet)
extends_documentation_fragment: gpufleet.cluster.attributes.check_and_diff
options:
  name:
    description: Names, or host lists such as C(gpu[01-04]).
    type: list
    elements: str
    required: true
  state:
    description: V(drained) keeps new jobs away and lets running ones finish. V(resumed) undoes that.
    type: str
    choices: [drained, resumed]
    required: true
  reason:
    description: Why the nodes are drained, in one line. Required with O(state=drained).
    type: str
  force:
    description: With O(state=resumed), also resume nodes that someone else drained or that are down.
    type: bool
    default: false
  allow_terminate:
    description: AWS ParallelCluster terminates a drained node once it is idle, so there a drain needs this.
    type: bool
    default: false
  wait:
    description:
      - Wait until drained nodes have no job, or until resumed nodes respond.
      - When the time runs out the task fails and names the jobs. The drain stays.
    type: bool
    default: false
  wait_timeout:
    description: Seconds to wait.
    type: int
    default: 600
attributes:
  check_mode:
    description: Reports what would change, and does not wait.
  diff_mode:
    description: Shows each changed node's state and reason.
"""

EXAMPLES = r"""
- name: Drain four nodes and wait up to a day for their jobs
  gpufleet.cluster.slurm_node_state:
    name: gpu[01-04]
    state: drained
    reason: firmware update
    wait: true
    wait_timeout: 86400

- name: Resume them
  gpufleet.cluster.slurm_node_state:
    name: gpu[01-04]
    state: resumed
"""

RETURN = r"""
nodes:
  description: The nodes afterwards, as M(gpufleet.cluster.slurm_node_info) gives them. In check mode, as they are.
  returned: success
  type: list
  elements: dict
changed_nodes:
  description: The nodes that were changed.
  returned: success
  type: list
  elements: str
left_alone:
  description: The nodes that someone else has taken out of service.
  returned: success
  type: list
  elements: str
"""

from ..module_utils._host.host import Host
from ..module_utils._host.module import running
from ..module_utils._slurm.client import slurm_cli, state_change

ARGUMENTS = {
    "name": {"type": "list", "elements": "str", "required": True},
    "state": {"type": "str", "choices": ["drained", "resumed"], "required": True},
    "reason": {"type": "str"},
    "force": {"type": "bool", "default": False},
    "allow_terminate": {"type": "bool", "default": False},
    "wait": {"type": "bool", "default": False},
    "wait_timeout": {"type": "int", "default": 600},
}


def main() -> None:
    host = Host()
    with running(ARGUMENTS, required_if=[("state", "drained", ["reason"])]) as (params, report):
        names = slurm_cli.names_in(params["name"])
        if params["state"] == "drained":
            change = state_change.drain(host, names, params["reason"] or "", params["allow_terminate"])
        else:
            change = state_change.resume(host, names, params["force"])
        report.changed = bool(change.updates)
        if not report.check_mode:
            change.apply(host, params["wait_timeout"] if params["wait"] else None)
        report.values.update(
            diff=change.diff(),
            nodes=[node.as_dict() for node in slurm_cli.find(host, names)],
            changed_nodes=list(change.updates),
            left_alone=[node.name for node in change.left_alone],
        )
        report.warnings = [f"{node.name} is left as someone else set it: {node.summary}." for node in change.left_alone]


if __name__ == "__main__":
    main()
