#!/usr/bin/python
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later

from __future__ import annotations

DOCUMENTATION = r"""
module: slurm_node_verify
short_description: Private. Fail with the Slurm lines that are wrong or missing for this host
version_added: 1.0.0
description:
  - Private to this collection's roles. Its options and results may change in any release.
author: gpufleet (@gpufleet)
extends_documentation_fragment: gpufleet.cluster.node_requests.slurm
attributes:
  check_mode:
    description: Only reads.
    support: full
"""

EXAMPLES = r"""
- name: Verify the node's lines
  gpufleet.cluster.slurm_node_verify:
    request: "{{ __slurm_node_request }}"
"""

RETURN = r"""
findings:
  description: What is wrong or missing, each with the lines that put it right.
  returned: when the driver answers
  type: list
  elements: str
"""

from ansible.module_utils.basic import AnsibleModule

from ..module_utils._host.errors import FleetError
from ..module_utils._host.host import Host
from ..module_utils._host.report import reporting
from ..module_utils._node import request_options
from ..module_utils._node.cards import cards_of
from ..module_utils._nvidia.gpu import facts
from ..module_utils._slurm.node import slurmd_setup, verify
from ..module_utils._slurm.node.node_plan import SlurmNodeRequest


def main() -> None:
    host = Host()
    module = AnsibleModule(
        argument_spec={"request": {"type": "dict", "options": request_options.SLURM, "required": True}},
        supports_check_mode=True,
    )
    with reporting(module) as report:
        request, cards = SlurmNodeRequest.of(module.params["request"], ""), cards_of(facts.read(host))
        if cards is None:
            raise FleetError("The node's lines cannot be verified until the driver answers.")
        here = slurmd_setup.read(host, request.wish, request.controller)
        wrong, report.warnings = verify.findings(here, cards, request.wish, request.controller)
        report.values["findings"] = wrong
        if wrong:
            raise FleetError("\n".join(wrong))


if __name__ == "__main__":
    main()
