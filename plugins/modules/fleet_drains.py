#!/usr/bin/python
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later

from __future__ import annotations

DOCUMENTATION = r"""
module: fleet_drains
short_description: Private. Drain and resume nodes of one Slurm or ECS cluster, and list them all
version_added: 1.2.0
description:
  - Private to this collection's roles. Its options and results may change in any release.
  - In a round, its action plugin fills in the options from what M(gpufleet.cluster.fleet_round) has decided.
  - Needs boto3 only for ECS.
author: gpufleet (@gpufleet)
extends_documentation_fragment: gpufleet.cluster.aws
options:
  scheduler:
    description: V(slurm) is the cluster that this host's Slurm commands reach.
    type: str
    choices: [slurm, ecs]
    default: slurm
  cluster:
    description: The ECS cluster.
    type: str
    default: ""
  requests:
    description: Which nodes to drain and to resume.
    type: dict
    default: {}
"""

EXAMPLES = r"""
- name: Drain through the role
  ansible.builtin.import_role:
    name: gpufleet.cluster.node_maintenance
"""

from dataclasses import asdict

from ..module_utils._aws import session
from ..module_utils._host.host import Host
from ..module_utils._host.module import running
from ..module_utils._schedulers import ecs, slurm
from ..module_utils._schedulers.model import ECS, SLURM, DrainRequests

ARGUMENTS = {
    **session.ARGUMENTS,
    "scheduler": {"type": "str", "choices": [SLURM, ECS], "default": SLURM},
    "cluster": {"type": "str", "default": ""},
    "requests": {"type": "dict", "default": {}},
}


def main() -> None:
    with running(ARGUMENTS) as (params, report):
        requests = DrainRequests(**params["requests"])
        if params["scheduler"] == ECS:
            status = ecs.carry_out(session.Aws(params), params["cluster"], requests, report.check_mode)
        else:
            status = slurm.carry_out(Host(), DrainRequests(names=requests.names) if report.check_mode else requests)
        report.values = asdict(status)
        report.changed = report.values.pop("changed")


if __name__ == "__main__":
    main()
