#!/usr/bin/python
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later

from __future__ import annotations

DOCUMENTATION = r"""
module: node_place
short_description: Private. Say where a host stands in Slurm or ECS
version_added: 1.2.0
description:
  - Private to this collection's roles. Its options and results may change in any release.
author: gpufleet (@gpufleet)
options:
  health:
    description: Also check its health.
    type: bool
    default: false
  repaired:
    description: Disregard what the kernel has logged so far. If no error is left, that is recorded.
    type: bool
    default: false
attributes:
  check_mode:
    description: Records no repair.
    support: full
"""

EXAMPLES = r"""
- name: Drain through the role
  ansible.builtin.import_role:
    name: gpufleet.cluster.node_maintenance
"""

RETURN = r"""
place:
  description: Its C(scheduler), C(cluster), C(name) and C(region), and whether that is a C(parallelcluster).
  returned: success
  type: dict
faults:
  description: The health checks' errors, with O(health).
  returned: success
  type: list
  elements: str
self_drained:
  description: Whether its own health check has drained it.
  returned: success
  type: bool
"""

from dataclasses import asdict

from ansible.module_utils.basic import AnsibleModule

from ..module_utils._health_agent import state, verdict
from ..module_utils._host.host import Host
from ..module_utils._host.report import reporting
from ..module_utils._schedulers import host_membership


def main() -> None:
    host = Host()
    module = AnsibleModule(
        argument_spec={"health": {"type": "bool", "default": False}, "repaired": {"type": "bool", "default": False}},
        supports_check_mode=True,
    )
    with reporting(module) as report:
        report.values = {
            "place": asdict(host_membership.find(host)),
            "self_drained": bool(state.load(host).drained_for),
            "faults": [],
        }
        if module.params["health"] and not (module.check_mode and module.params["repaired"]):
            report.values["faults"] = verdict.errors(host, module.params["repaired"])


if __name__ == "__main__":
    main()
