#!/usr/bin/python
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later

from __future__ import annotations

DOCUMENTATION = r"""
module: slurm_leaving_nodes
short_description: Close single nodes and wait for their jobs, for the role pcluster_capacity (private)
version_added: 1.3.0
description:
  - Private to this collection, and free to change.
  - The nodes stay in the Slurm reservation C(gpufleet-leaving) until the role removes it.
author: gpufleet (@gpufleet)
options:
  nodes:
    description: The nodes that an update is about to terminate.
    type: list
    elements: str
    required: true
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
msg:
  description: Why the nodes were not closed, or which jobs still run on them.
  returned: failure
  type: str
"""

from ansible.module_utils.basic import AnsibleModule

from ..module_utils._host.report import reporting
from ..module_utils._slurm import client, leaving_nodes


def main() -> None:
    module = AnsibleModule(
        argument_spec={
            "nodes": {"type": "list", "elements": "str", "required": True},
            "wait_timeout": {"type": "int", "default": 600},
        },
    )
    with reporting(module) as report:
        leaving_nodes.empty(client.names_in(module.params["nodes"]), module.params["wait_timeout"], report)


if __name__ == "__main__":
    main()
