#!/usr/bin/python
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later

from __future__ import annotations

DOCUMENTATION = r"""
module: nvidia_driver_load
short_description: Private. Load the installed NVIDIA driver and prove that it answers
version_added: 1.0.0
description:
  - Private to this collection's roles. Its options and results may change in any release.
  - Builds a missing module, unloads an idle nouveau and starts the driver's services.
  - Loads nvidia_uvm, creates its devices, and calls cuInit.
  - Unloads NVIDIA's driver only once its packages are removed.
author: gpufleet (@gpufleet)
extends_documentation_fragment: gpufleet.cluster.owner
options:
  goal:
    description: The driver, its modules and its services, as M(gpufleet.cluster.node_plan) gives them. Empty unloads.
    type: dict
    required: true
  fabric_manager_ran:
    description: The plan saw fabric manager running. If it has stopped since, it is not started, and a reboot is due.
    type: bool
    default: false
  rebooted:
    description: The host has just been rebooted for the driver, so needing a reboot is a failure.
    type: bool
    default: false
attributes:
  check_mode:
    description: The plan shows it instead.
    support: none
"""

EXAMPLES = r"""
- name: Load the driver
  gpufleet.cluster.nvidia_driver_load:
    goal: {version: 580.95.05, kernel_module: open}
"""

RETURN = r"""
reboot_cause:
  description: Why a reboot is due; empty if the driver answers.
  returned: success
  type: str
"""

from ansible.module_utils.basic import AnsibleModule

from ..module_utils._host import node_holds
from ..module_utils._host.errors import FleetError
from ..module_utils._host.host import Host
from ..module_utils._host.ownership import Run
from ..module_utils._host.report import reporting
from ..module_utils._nvidia.driver import driver_load


def main() -> None:
    host = Host()
    module = AnsibleModule(
        argument_spec={
            "owner": {"type": "dict"},
            "goal": {"type": "dict", "required": True},
            "fabric_manager_ran": {"type": "bool", "default": False},
            "rebooted": {"type": "bool", "default": False},
        }
    )
    with reporting(module) as report, node_holds.site_step(host, Run.of(module.params["owner"])):
        goal, ran = module.params["goal"], module.params["fabric_manager_ran"]
        cause = (
            driver_load.bring_up(host, driver_load.Goal(**goal), report, ran)
            if goal
            else driver_load.unload(host, report)
        )
        report.values["reboot_cause"] = cause or ""
        if cause and module.params["rebooted"]:
            raise FleetError(f"After the reboot {cause}. The initramfs may hold another module.")
        if cause:
            report.warnings.append(f"A reboot is due: {cause}.")


if __name__ == "__main__":
    main()
