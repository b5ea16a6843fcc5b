#!/usr/bin/python
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later

from __future__ import annotations

DOCUMENTATION = r"""
module: pcluster_cluster
short_description: Create, update and delete an AWS ParallelCluster
version_added: 1.1.0
description:
  - Runs the C(pcluster) executable, which needs Node.js on C(PATH). A dry run decides whether the fleet must stop.
  - A fleet that this module stopped is started again, also after a failed update, and by the next run after a kill.
  - It refuses what C(pcluster) would let through, namely a newly named block that is expired or unpaid, a block under
    another capacity type, and a file that drops a paid block.
  - A change of C(QueueUpdateStrategy) alone is stored. A change of comments alone is not.
  - It holds the cluster while it works, and fails if a run that lives holds it.
  - Without O(region), the file's C(Region) comes before the environment's.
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
    description: V(absent) deletes the cluster, with the storage that it made and does not retain.
    type: str
    choices: [present, absent]
    default: present
  config_file:
    description: The cluster's config, where the module runs. Required with O(state=present).
    type: path
  allow_fleet_stop:
    description: Stop the fleet if the update needs that. It terminates every compute node, without waiting for jobs.
    type: bool
    default: false
  allow_terminate:
    description: Needed to delete a cluster that has compute nodes, and for an update whose strategy TERMINATE would
      end some.
    type: bool
    default: false
  allow_drop_blocks:
    description: The ids of paid, unexpired blocks that may leave the cluster, by an update or by its deletion.
    type: list
    elements: str
    default: []
  executable:
    description: The C(pcluster) to run. To update a cluster it must be of the cluster's version.
    type: path
    default: pcluster
  suppress_validators:
    description: As C(pcluster) takes them, such as V(type:UrlValidator).
    type: list
    elements: str
    default: []
  wait:
    description: Wait for CloudFormation. An update that stops the fleet always waits.
    type: bool
    default: true
  wait_timeout:
    description: Seconds to wait.
    type: int
    default: 3600
attributes:
  check_mode:
    description: Runs the dry runs, and changes no cluster.
  diff_mode:
    description: Shows the stored config against the file.
"""

EXAMPLES = r"""
- name: Bring the cluster to its file
  gpufleet.cluster.pcluster_cluster:
    cluster_name: research
    config_file: research.yaml
"""

RETURN = r"""
status:
  description: The cluster's status as C(pcluster) names it, or V(DELETE_COMPLETE) if there is no cluster.
  returned: once it is known, also on a failure
  type: str
change_set:
  description: What an update changes, each with C(parameter), C(before) and C(after) as C(pcluster) writes them.
  returned: success
  type: list
  elements: dict
needs_fleet_stop:
  description: Whether the update cannot be made on the running fleet.
  returned: for an existing cluster, also on a failure
  type: bool
events:
  description: What CloudFormation says failed.
  returned: when the stack fails
  type: list
  elements: str
account_id:
  description: The AWS account that was used.
  returned: once AWS has answered
  type: str
region:
  description: The region that was used.
  returned: once AWS has answered
  type: str
"""

from ..module_utils._aws import session
from ..module_utils._host.module import request_of, running
from ..module_utils._pcluster import config, lifecycle

ARGUMENTS = {
    **session.ARGUMENTS,
    "cluster_name": {"type": "str", "required": True},
    "state": {"type": "str", "choices": ["present", "absent"], "default": "present"},
    "config_file": {"type": "path"},
    "executable": {"type": "path", "default": "pcluster"},
    "suppress_validators": {"type": "list", "elements": "str", "default": []},
    "allow_fleet_stop": {"type": "bool", "default": False},
    "allow_terminate": {"type": "bool", "default": False},
    "allow_drop_blocks": {"type": "list", "elements": "str", "default": []},
    "wait": {"type": "bool", "default": True},
    "wait_timeout": {"type": "int", "default": 3600},
}


def main() -> None:
    with running(ARGUMENTS, required_if=[("state", "present", ["config_file"])]) as (params, report):
        request = request_of(lifecycle.ClusterRequest, params)
        file = config.load(params["config_file"]) if params["config_file"] or params["state"] == "present" else None
        aws = session.Aws(params, file.get("Region") if file else None)
        if file and params["state"] == "present":
            lifecycle.present(aws, request, file, report)
        else:
            lifecycle.absent(aws, request, report)


if __name__ == "__main__":
    main()
