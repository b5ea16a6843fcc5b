#!/usr/bin/python
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later

from __future__ import annotations

DOCUMENTATION = r"""
module: slurm_controller_nodes
short_description: Private. Write static nodes' lines on their Slurm controller
version_added: 1.0.0
description:
  - Private to this collection's roles. Its options and results may change in any release.
  - Edits the files, has slurmctld read them, and confirms the nodes, or else puts the files back.
  - Other nodes' lines stay.
author: gpufleet (@gpufleet)
options:
  definitions:
    description: What M(gpufleet.cluster.slurm_node_join) returned on each node.
    type: list
    elements: dict
    required: true
attributes:
  check_mode:
    description: The plan shows it instead.
    support: none
"""

EXAMPLES = r"""
- name: Define a node
  gpufleet.cluster.slurm_controller_nodes:
    definitions:
      - name: gpu01
        line: NodeName=gpu01 CPUs=8 RealMemory=64000 Gres=gpu:t4:1
  delegate_to: controller
"""

RETURN = r"""
declined:
  description: Why a node's lines were not written, by its name.
  returned: success
  type: dict
"""

from ansible.module_utils.basic import AnsibleModule

from ..module_utils._host.host import Host
from ..module_utils._host.report import reporting
from ..module_utils._slurm.controller import config_change
from ..module_utils._slurm.controller.own_files import Definition


def main() -> None:
    host = Host()
    module = AnsibleModule(argument_spec={"definitions": {"type": "list", "elements": "dict", "required": True}})
    with reporting(module) as report:
        outcome = config_change.apply(host, [Definition(**each) for each in module.params["definitions"]])
        report.changed, report.warnings, report.values["declined"] = outcome.changed, outcome.warnings, outcome.declined


if __name__ == "__main__":
    main()
