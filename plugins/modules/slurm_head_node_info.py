#!/usr/bin/python
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later

from __future__ import annotations

DOCUMENTATION = r"""
module: slurm_head_node_info
short_description: Check and read the head node for the role pcluster_capacity (private)
version_added: 1.1.0
description:
  - Private to this collection, and free to change.
author: gpufleet (@gpufleet)
options:
  cluster_name:
    description: The C(ClusterName) that this host's Slurm must have.
    type: str
    required: true
  to_remove:
    description: Partitions that are about to go. It fails if a job waits in them and in no other.
    type: list
    elements: str
    default: []
attributes:
  check_mode:
    description: It changes nothing.
    support: full
  diff_mode:
    description: It changes nothing.
    support: N/A
"""

EXAMPLES = r"""
- name: Use the role instead
  ansible.builtin.include_role:
    name: gpufleet.cluster.pcluster_capacity
"""

RETURN = r"""
partitions:
  description: As M(gpufleet.cluster.slurm_partition) gives them.
  returned: success
  type: list
  elements: dict
closed:
  description: The partitions that were closed from this host, and not reopened.
  returned: success
  type: list
  elements: str
reservations:
  description: As M(gpufleet.cluster.slurm_reservation) gives them.
  returned: success
  type: list
  elements: dict
"""

from dataclasses import asdict

from ansible.module_utils.basic import AnsibleModule

from ..module_utils._host.errors import Refusal
from ..module_utils._host.host import Host
from ..module_utils._host.report import reporting
from ..module_utils._slurm.client import jobs, partitions, reservations, slurm_cli


def main() -> None:
    host = Host()
    module = AnsibleModule(
        argument_spec={
            "cluster_name": {"type": "str", "required": True},
            "to_remove": {"type": "list", "elements": "str", "default": []},
        },
        supports_check_mode=True,
    )
    with reporting(module) as report:
        found, expected = slurm_cli.config(host).get("ClusterName", ""), module.params["cluster_name"]
        if found.lower() != expected.lower():
            raise Refusal(
                f"This host's Slurm cluster is {found}, not {expected}. Name the head node in "
                "pcluster_capacity_head_node."
            )
        jobs.refuse_stranding(host, module.params["to_remove"])
        report.values["partitions"] = [asdict(partition) for partition in partitions.find(host).values()]
        report.values["closed"] = list(partitions.closed(host))
        report.values["reservations"] = [reservation.as_dict() for reservation in reservations.find(host).values()]


if __name__ == "__main__":
    main()
