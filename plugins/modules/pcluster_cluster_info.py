#!/usr/bin/python
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later

from __future__ import annotations

DOCUMENTATION = r"""
module: pcluster_cluster_info
short_description: Read the status and current config of an AWS ParallelCluster
version_added: 1.1.0
description:
  - Asks AWS directly, and needs no C(pcluster).
author: gpufleet (@gpufleet)
extends_documentation_fragment:
  - gpufleet.cluster.aws
  - gpufleet.cluster.attributes.info
options:
  cluster_name:
    description: The cluster.
    type: str
    required: true
"""

EXAMPLES = r"""
- name: Read the cluster
  gpufleet.cluster.pcluster_cluster_info:
    cluster_name: research
  register: cluster

- name: Keep its config
  ansible.builtin.copy:
    content: "{{ cluster.config }}"
    dest: research.yaml
    mode: "0644"
"""

RETURN = r"""
exists:
  description: Whether there is such a cluster.
  returned: success
  type: bool
status:
  description: As C(pcluster) names it, such as V(UPDATE_COMPLETE).
  returned: if it exists
  type: str
stack_status:
  description: CloudFormation's, which tells a usable V(UPDATE_ROLLBACK_COMPLETE) from V(UPDATE_ROLLBACK_FAILED).
  returned: if it exists
  type: str
version:
  description: The version of ParallelCluster that made it.
  returned: if it exists
  type: str
fleet_status:
  description: As C(pcluster) names it. V(UNKNOWN) only while the stack is not usable; a missing permission fails the
    task.
  returned: if it exists
  type: str
head_node:
  description: Its C(instance_id), C(state), C(public_ip), C(private_ip) and SSH C(user), or null.
  returned: if it exists
  type: dict
compute_node_count:
  description: The compute instances that are not terminated.
  returned: if it exists
  type: int
config:
  description: The text that the stack was last built from, comments included, or null if it is gone.
  returned: if it exists
  type: str
"""

from ..module_utils._aws import session, stacks
from ..module_utils._host.module import running
from ..module_utils._pcluster import fleet, stack

ARGUMENTS = {**session.ARGUMENTS, "cluster_name": {"type": "str", "required": True}}


def _describe(aws: session.Aws, name: str) -> dict[str, object]:
    cluster = stack.find(aws, name)
    if not cluster:
        return {"exists": False}
    head, readable = stack.head_node(aws, cluster), cluster.status in (*stacks.USABLE, "UPDATE_IN_PROGRESS")
    return {
        "exists": True,
        "status": stack.status_of(cluster),
        "stack_status": cluster.status,
        "version": stack.version_of(cluster),
        "fleet_status": fleet.status(aws, cluster) if readable else "UNKNOWN",
        "head_node": head and head.as_head_node(cluster),
        "compute_node_count": len(stack.compute_nodes(aws, cluster)),
        "config": stack.config_text(aws, cluster),
    }


def main() -> None:
    with running(ARGUMENTS) as (params, report):
        report.values.update(_describe(session.Aws(params), params["cluster_name"]))


if __name__ == "__main__":
    main()
