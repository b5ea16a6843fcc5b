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
  - Builds a missing module, unloads an idle nouveau and starts the driver's services. Never unloads NVIDIA's driver.
author: gpufleet (@gpufleet)
options:
  persistence:
    description: Run nvidia-persistenced.
    type: bool
    default: true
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
"""

RETURN = r"""
driver:
  description: The installed version and kernel module.
  returned: success
  type: str
reboot_cause:
  description: Why a reboot is due; empty if the driver answers.
  returned: success
  type: str
"""

from ansible.module_utils.basic import AnsibleModule

from ..module_utils._host.errors import FleetError
from ..module_utils._nvidia import driver_load


def main() -> None:
    module = AnsibleModule(
        argument_spec={"persistence": {"type": "bool", "default": True}, "rebooted": {"type": "bool", "default": False}}
    )
    try:
        outcome = driver_load.bring_up(module.params["persistence"])
    except FleetError as error:
        module.fail_json(msg=str(error))
    if outcome.reboot_cause and module.params["rebooted"]:
        module.fail_json(msg=f"After the reboot {outcome.reboot_cause}. The initramfs may hold another module.")
    if outcome.reboot_cause:
        module.warn(f"A reboot is due: {outcome.reboot_cause}.")
    module.exit_json(changed=outcome.changed, driver=str(outcome.driver), reboot_cause=outcome.reboot_cause or "")


if __name__ == "__main__":
    main()
