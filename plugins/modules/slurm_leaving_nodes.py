#!/usr/bin/python
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later

from __future__ import annotations

DOCUMENTATION = r"""
module: slurm_leaving_nodes
short_description: Close and reopen the nodes that an update takes away, for the role pcluster_capacity (private)
version_added: 1.3.0
description:
  - Private to this collection, and free to change.
  - Single nodes stay in the Slurm reservation C(gpufleet-leaving) until the role removes it.
author: gpufleet (@gpufleet)
options:
  state:
    description: As for M(gpufleet.cluster.slurm_partition). V(reopened) reopens all that is closed.
    type: str
    choices: [closed, inactive, reopened]
    default: closed
  queues:
    description: The queues that lose all their nodes.
    type: list
    elements: str
    default: []
  nodes:
    description: The single nodes that go from other queues.
    type: list
    elements: str
    default: []
  wait_timeout:
    description: Seconds to wait for their jobs.
    type: int
    default: 600
attributes:
  check_mode:
    description: The role does not run it in check mode.
    support: none
  diff_mode:
    description: It shows no diff.
    support: none
"""

EXAMPLES = r"""
- name: Use the role instead
  ansible.builtin.include_role:
    name: gpufleet.cluster.pcluster_capacity
"""

RETURN = r"""
running:
  description: Which jobs still run when the time is up. Empty if none does.
  returned: unless O(state=reopened)
  type: str
"""

from ansible.module_utils.basic import AnsibleModule

from ..module_utils._host.ansible_host import host_of
from ..module_utils._host.report import reporting
from ..module_utils._slurm.client import leaving_nodes, slurm_cli


def main() -> None:
    module = AnsibleModule(
        argument_spec={
            "state": {"type": "str", "choices": ["closed", "inactive", "reopened"], "default": "closed"},
            "queues": {"type": "list", "elements": "str", "default": []},
            "nodes": {"type": "list", "elements": "str", "default": []},
            "wait_timeout": {"type": "int", "default": 600},
        },
    )
    host, params = host_of(module), module.params
    with reporting(module) as report:
        if params["state"] == "reopened":
            leaving_nodes.reopen(host, report)
        else:
            nodes = slurm_cli.names_in(params["nodes"]) if params["nodes"] else []
            report.values["running"] = leaving_nodes.close(
                host, params["state"], params["queues"], nodes, params["wait_timeout"], report
            )


if __name__ == "__main__":
    main()
