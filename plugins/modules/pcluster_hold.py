#!/usr/bin/python
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later

from __future__ import annotations

DOCUMENTATION = r"""
module: pcluster_hold
short_description: Renew or release the hold on a cluster for the role pcluster_capacity (private)
version_added: 1.3.0
description:
  - Private to this collection, and free to change.
  - The role's plan takes the hold.
author: gpufleet (@gpufleet)
extends_documentation_fragment:
  - gpufleet.cluster.aws
  - gpufleet.cluster.owner
options:
  cluster_name:
    description: The cluster.
    type: str
    required: true
  state:
    description:
      - V(renewed) fails if another run has taken the cluster over.
      - V(stable) also fails unless the stack and the fleet are stable, and the replaced nodes are gone.
      - V(released) only warns when it fails.
    type: str
    choices: [renewed, stable, released]
    required: true
  wait_timeout:
    description: With V(stable), seconds to wait. With V(renewed), seconds that the next task may take.
    type: int
    default: 0
  finished:
    description: With V(released), whether the blocks are guarded and nothing is closed any more.
    type: bool
    default: false
attributes:
  check_mode:
    description: The role holds nothing in check mode.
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
guards:
  description: The Slurm reservations for the ends of the blocks that the cluster now has.
  returned: with O(state=stable)
  type: list
  elements: dict
"""

from ansible.module_utils.basic import AnsibleModule

from ..module_utils._aws import session
from ..module_utils._host.ownership import LEASE_SECONDS, Run
from ..module_utils._host.report import reporting
from ..module_utils._pcluster import completion, guards, stack, update
from ..module_utils._pcluster.hold import ClusterHold


def main() -> None:
    module = AnsibleModule(
        argument_spec={
            **session.ARGUMENTS,
            "owner": {"type": "dict"},
            "cluster_name": {"type": "str", "required": True},
            "state": {"type": "str", "choices": ["renewed", "stable", "released"], "required": True},
            "wait_timeout": {"type": "int", "default": 0},
            "finished": {"type": "bool", "default": False},
        },
        required_by={"state": "owner"},
    )
    params = module.params
    with reporting(module) as report:
        aws = session.Aws(params)
        hold = ClusterHold(aws, params["cluster_name"], Run.of(params["owner"]))
        if params["state"] == "renewed":
            hold.start_lease(LEASE_SECONDS + params["wait_timeout"])
        elif params["state"] == "released":
            hold.release(report, **({"leaving": None, "unguarded": ()} if params["finished"] else {}))
        else:
            hold.start_lease()
            with hold.renewing():
                completion.wait(hold, params["wait_timeout"])
            live = update.stored_config(aws, stack.usable(aws, hold.name))
            report.values["guards"] = guards.describe(aws, live, None, hold.state.unguarded)
            hold.renew(leaving=None)


if __name__ == "__main__":
    main()
