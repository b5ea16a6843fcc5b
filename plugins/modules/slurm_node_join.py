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
  features:
    description: The node's features. Unset keeps those that it has.
    type: list
    elements: str
  real_memory:
    description: RealMemory in MiB; V(0) derives it from the host.
    type: int
    default: 0
attributes:
  check_mode:
    description: The plan shows it instead.
    support: none
"""

EXAMPLES = r"""
- name: Register the node
  gpufleet.cluster.slurm_node_join:
"""

RETURN = r"""
node:
  description: The controller's record of the node.
  returned: when the driver answers
  type: dict
"""

from ansible.module_utils.basic import AnsibleModule

from ..module_utils._fleet.cards import cards_of
from ..module_utils._host.errors import FleetError
from ..module_utils._nvidia import facts
from ..module_utils._slurm import host, join, trust
from ..module_utils._slurm.registration import Wish


def main() -> None:
    module = AnsibleModule(
        argument_spec={
            "shared": {"type": "dict", "default": {}, "no_log": True},
            "munge_key": {"type": "str", "default": "", "no_log": True},
            "features": {"type": "list", "elements": "str"},
            "real_memory": {"type": "int", "default": 0},
        }
    )
    params = module.params
    try:
        key = trust.decode_key(params["munge_key"] or params["shared"].get("munge_key", ""))
        changed = trust.establish(host.read(), params["shared"].get("files", {}), key)
        cards = cards_of(facts.read())
        if cards is None:
            module.warn("slurmd is left as it is until the driver answers. Run again after the reboot.")
            module.exit_json(changed=changed)
        joined = join.join(host.read(), cards, Wish.of(params))
    except FleetError as error:
        module.fail_json(msg=str(error))
    for warning in joined.warnings:
        module.warn(warning)
    module.exit_json(changed=changed or joined.changed, node=joined.node.as_dict())


if __name__ == "__main__":
    main()
