#!/usr/bin/python
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later

from __future__ import annotations

DOCUMENTATION = r"""
module: slurm_node_info
short_description: Read Slurm's records of nodes
version_added: 1.0.0
description: Runs on any host where C(scontrol) and C(squeue) work, with Slurm 22.05 or later.
author: gpufleet (@gpufleet)
options:
  name:
    description: Names, or host lists such as C(gpu[01-04]). By default all nodes.
    type: list
    elements: str
attributes:
  check_mode:
    description: Only reads.
    support: full
"""

EXAMPLES = r"""
- name: Read four nodes
  gpufleet.cluster.slurm_node_info:
    name: gpu[01-04]
  register: slurm

- name: Show those that still have work
  ansible.builtin.debug:
    msg: "{{ slurm['nodes'] | selectattr('jobs') | map(attribute='name') | list }}"
"""

RETURN = r"""
nodes:
  description: One record for each node.
  returned: success
  type: list
  elements: dict
  contains:
    name: {description: The node's name., type: str}
    state: {description: The base state., type: str, sample: MIXED}
    flags: {description: The state's flags., type: list, elements: str, sample: [DRAIN, DYNAMIC_NORM]}
    available: {description: The node can be given jobs., type: bool}
    drained: {description: "It has a drain, and no job that runs, is suspended or is completing.", type: bool}
    dynamic: {description: It registered itself., type: bool}
    reason: {description: Why it is out of service; null if it is not., type: str}
    reason_user: {description: Who set the reason., type: str}
    reason_time: {description: When., type: str}
    jobs: {description: "Ids of the jobs that run, are suspended or are completing.", type: list, elements: str}
    gpu_count: {description: How many GPUs it has., type: int}
    gpus: {description: Counts by type; GPUs with no type are under an empty key., type: dict, sample: {t4: 2}}
    gres: {description: As Slurm shows it., type: str, sample: "gpu:t4:2(S:0)"}
    cpus: {description: How many CPUs it has., type: int}
    memory_mib: {description: Its RealMemory., type: int}
    features: {description: Its available features., type: list, elements: str}
    partitions: {description: The partitions that it is in., type: list, elements: str}
    version: {description: The version of its slurmd., type: str}
    slurmd_started: {description: When its slurmd started., type: str}
    comment: {description: Its comment., type: str}
unknown:
  description: Names that the controller does not know.
  returned: success
  type: list
  elements: str
"""

from ..module_utils._host.host import Host
from ..module_utils._host.module import running
from ..module_utils._slurm.client import slurm_cli

ARGUMENTS = {"name": {"type": "list", "elements": "str"}}


def main() -> None:
    host = Host()
    with running(ARGUMENTS) as (params, report):
        names = None if params["name"] is None else slurm_cli.names_in(params["name"])
        found = slurm_cli.find(host, names)
        unknown = sorted(set(names or ()) - {node.name for node in found})
        report.values.update(nodes=[node.as_dict() for node in found], unknown=unknown)


if __name__ == "__main__":
    main()
