#!/usr/bin/python
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later

from __future__ import annotations

DOCUMENTATION = r"""
module: slurm_node_join
short_description: Private. Register this host with its Slurm controller
version_added: 1.0.0
description:
  - Private to this collection's roles. Its options and results may change in any release.
  - Writes the shared config and the munge key, describes the GPUs, and starts slurmd. It never restarts a busy slurmd.
author: gpufleet (@gpufleet)
options:
  shared:
    description: The controller's files and key, from M(gpufleet.cluster.slurm_controller_info).
    type: dict
    default: {}
  munge_key:
    description: The munge key in base64, if the user gave one.
    type: str
    default: ""
  second_visit:
    description: The controller has been asked for what RV(definition) said.
    type: bool
    default: false
  refusal:
    description: Why the controller did not take it.
    type: str
    default: ""
extends_documentation_fragment: [gpufleet.cluster.node_requests.slurm, gpufleet.cluster.owner]
attributes:
  check_mode:
    description: The plan shows it instead.
    support: none
"""

EXAMPLES = r"""
- name: Register the node
  gpufleet.cluster.slurm_node_join:
    request: "{{ __slurm_node_request }}"
"""

RETURN = r"""
node:
  description: The controller's record of the node.
  returned: when the driver answers
  type: dict
definition:
  description: Lines for M(gpufleet.cluster.slurm_controller_nodes), after which this module must run again.
  returned: when the controller's config must change
  type: dict
"""

from dataclasses import asdict

from ansible.module_utils.basic import AnsibleModule

from ..module_utils._host import node_holds
from ..module_utils._host.host import Host
from ..module_utils._host.ownership import Run
from ..module_utils._host.report import reporting
from ..module_utils._node import request_options
from ..module_utils._node.cards import cards_of
from ..module_utils._nvidia.gpu import facts
from ..module_utils._slurm.controller.controller_info import Controller
from ..module_utils._slurm.node import join, shared_config, slurmd_setup
from ..module_utils._slurm.node.registration import RegistrationRequest


def main() -> None:
    host = Host()
    module = AnsibleModule(
        argument_spec={
            "owner": {"type": "dict"},
            "shared": {"type": "dict", "default": {}, "no_log": True},
            "munge_key": {"type": "str", "default": "", "no_log": True},
            "request": {"type": "dict", "options": request_options.SLURM, "required": True},
            "second_visit": {"type": "bool", "default": False},
            "refusal": {"type": "str", "default": ""},
        }
    )
    params = module.params
    wish, controller, shared = (
        RegistrationRequest.of(params["request"]),
        Controller.answered(params["request"]),
        params["shared"],
    )
    with reporting(module) as report, node_holds.site_step(host, Run.of(params["owner"])):
        key = shared_config.decode_key(params["munge_key"] or shared.get("munge_key", ""))
        here = slurmd_setup.read(host, wish, controller)
        with shared_config.borrowed_config(here, shared.get("files", {})):
            report.changed = shared_config.establish(here, shared.get("files", {}), key)
            if (cards := cards_of(facts.read(host))) is None:
                report.warnings.append("slurmd is left as it is until the driver answers. Run again after the reboot.")
                return
            visit = join.Visit(shared, params["second_visit"], params["refusal"], controller)
            joined = join.join(slurmd_setup.read(host, wish, controller), cards, wish, visit)
        report.changed |= joined.changed
        report.warnings, report.values["node"] = joined.warnings, joined.node.as_dict() if joined.node else {}
        if joined.definition:
            report.values["definition"] = asdict(joined.definition)


if __name__ == "__main__":
    main()
