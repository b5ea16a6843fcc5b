#!/usr/bin/python
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later

from __future__ import annotations

DOCUMENTATION = r"""
module: pcluster_fleet
short_description: Start or stop the compute fleet of an AWS ParallelCluster
version_added: 1.1.0
description:
  - Makes the request that C(pcluster update-compute-fleet) makes, and waits for the head node to carry it out. It needs
    no C(pcluster), and works whatever reservations the config names.
  - Starting sets every partition UP, also one that an admin had deactivated. It does not wait for nodes.
  - It holds the cluster while it works, and fails if a run that lives holds it. Without permissions in SSM it warns,
    and goes on with no hold.
author: gpufleet (@gpufleet)
extends_documentation_fragment:
  - gpufleet.cluster.aws
  - gpufleet.cluster.attributes.check_and_diff
options:
  cluster_name:
    description: The cluster.
    type: str
    required: true
  state:
    description: V(stopped) terminates every compute node at once, without waiting for jobs.
    type: str
    choices: [running, stopped]
    required: true
  allow_terminate:
    description: Needed to stop a fleet that has compute nodes.
    type: bool
    default: false
  restart_protected:
    description: Needed to start a fleet that is PROTECTED, since its nodes fail again unless the cause is fixed.
    type: bool
    default: false
  wait:
    description: Wait for an update of the cluster to end, and then for the fleet.
    type: bool
    default: true
  wait_timeout:
    description: Seconds to wait.
    type: int
    default: 1800
attributes:
  check_mode:
    description: Reports what would change, and does not wait.
  diff_mode:
    description: Shows the status before and after.
"""

EXAMPLES = r"""
- name: Stop the fleet, unless it has nodes
  gpufleet.cluster.pcluster_fleet:
    cluster_name: research
    state: stopped
"""

RETURN = r"""
status:
  description: The fleet's status as C(pcluster) names it, such as V(RUNNING), V(STOP_REQUESTED) or V(PROTECTED).
  returned: once it is known, also on a failure
  type: str
summary:
  description: Lines for people, with what happens to the fleet and what stays paid for.
  returned: success
  type: list
  elements: str
  version_added: 1.3.0
"""

from ..module_utils._aws import session
from ..module_utils._host.module import running
from ..module_utils._pcluster import fleet, hold, stack

ARGUMENTS = {
    **session.ARGUMENTS,
    "cluster_name": {"type": "str", "required": True},
    "state": {"type": "str", "choices": ["running", "stopped"], "required": True},
    "allow_terminate": {"type": "bool", "default": False},
    "restart_protected": {"type": "bool", "default": False},
    "wait": {"type": "bool", "default": True},
    "wait_timeout": {"type": "int", "default": 1800},
}


def main() -> None:
    with running(ARGUMENTS) as (params, report):
        timeout = params["wait_timeout"] if params["wait"] else None
        aws, name = session.Aws(params), params["cluster_name"]
        stack.existing(aws, name)
        # The policy that 1.2.0 documented for this module allows nothing in SSM.
        with hold.for_module(aws, name, "pcluster_fleet", timeout or 0, report, may_be_denied=True) as held:
            fleet.ensure(held, params, timeout, report)


if __name__ == "__main__":
    main()
