#!/usr/bin/python
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later

from __future__ import annotations

DOCUMENTATION = r"""
module: slurm_head_node
short_description: Private. Read the head node, or close and reopen the nodes that an update takes away
version_added: 1.3.0
description:
  - Private to the role C(pcluster_capacity), and free to change.
  - Single nodes stay in the Slurm reservation C(gpufleet-leaving) until the role removes it.
author: gpufleet (@gpufleet)
options:
  state:
    description: As for M(gpufleet.cluster.slurm_partition). V(reopened) reopens all that is closed. Unset, it only
      reads the partitions and the reservations.
    type: str
    choices: [closed, inactive, reopened]
  cluster_name:
    description: For reading. The C(ClusterName) that this host's Slurm must have.
    type: str
  to_remove:
    description: For reading. Partitions that are about to go. It fails if a job waits in them and in no other.
    type: list
    elements: str
    default: []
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
"""

EXAMPLES = r"""
- name: Use the role instead
  ansible.builtin.include_role:
    name: gpufleet.cluster.pcluster_capacity
"""

from dataclasses import asdict

from ansible.module_utils.basic import AnsibleModule

from ..module_utils._host.ansible_host import host_of
from ..module_utils._host.errors import Refusal
from ..module_utils._host.host import Host
from ..module_utils._host.report import Report, reporting
from ..module_utils._slurm.client import jobs, leaving_nodes, partitions, reservations, slurm_cli


def _read(host: Host, expected: str, to_remove: list[str], report: Report) -> None:
    found = slurm_cli.config(host).get("ClusterName", "")
    if found.lower() != expected.lower():
        raise Refusal(
            f"This host's Slurm cluster is {found}, not {expected}. Name the head node in pcluster_capacity_head_node."
        )
    jobs.refuse_stranding(host, to_remove)
    report.values["partitions"] = [asdict(partition) for partition in partitions.find(host).values()]
    report.values["closed"] = list(partitions.closed(host))
    report.values["reservations"] = [reservation.as_dict() for reservation in reservations.find(host).values()]


def main() -> None:
    module = AnsibleModule(
        argument_spec={
            "state": {"type": "str", "choices": ["closed", "inactive", "reopened"]},
            "cluster_name": {"type": "str"},
            "to_remove": {"type": "list", "elements": "str", "default": []},
            "queues": {"type": "list", "elements": "str", "default": []},
            "nodes": {"type": "list", "elements": "str", "default": []},
            "wait_timeout": {"type": "int", "default": 600},
        },
        required_one_of=[("state", "cluster_name")],
        supports_check_mode=True,
    )
    host, params = host_of(module), module.params
    with reporting(module) as report:
        if not params["state"]:
            _read(host, params["cluster_name"], params["to_remove"], report)
        elif report.check_mode:
            report.values["skipped"] = True
        elif params["state"] == "reopened":
            leaving_nodes.reopen(host, report)
        else:
            nodes = slurm_cli.names_in(params["nodes"]) if params["nodes"] else []
            report.values["running"] = leaving_nodes.close(
                host, params["state"], params["queues"], nodes, params["wait_timeout"], report
            )


if __name__ == "__main__":
    main()
