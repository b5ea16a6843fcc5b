#!/usr/bin/python
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later

from __future__ import annotations

DOCUMENTATION = r"""
module: slurm_controller_info
short_description: Private. Read what a node needs to know of its Slurm controller
version_added: 1.0.0
description:
  - Private to this collection's roles. Its options and results may change in any release.
author: gpufleet (@gpufleet)
options:
  secrets:
    description: Return the config files and the munge key themselves, not their digests. Use with C(no_log).
    type: bool
    default: false
attributes:
  check_mode:
    description: Only reads.
    support: full
"""

EXAMPLES = r"""
- name: Ask the controller
  gpufleet.cluster.slurm_controller_info:
  delegate_to: controller
"""

RETURN = r"""
controller:
  description: Settings, digests and node names; or, with O(secrets), the files and the key in base64.
  returned: success
  type: dict
"""

from dataclasses import asdict

from ansible.module_utils.basic import AnsibleModule

from ..module_utils import _compile_once  # noqa: F401
from ..module_utils._host.errors import FleetError
from ..module_utils._host.host import Host
from ..module_utils._slurm.controller import controller_info


def main() -> None:
    host = Host()
    module = AnsibleModule(
        argument_spec={"secrets": {"type": "bool", "default": False}},
        supports_check_mode=True,
    )
    try:
        shows_diff = module.check_mode and module._diff
        found = (
            controller_info.contents(host)
            if module.params["secrets"]
            else asdict(controller_info.read(host, shows_diff))
        )
    except FleetError as error:
        module.fail_json(msg=str(error))
    module.exit_json(changed=False, controller=found)


if __name__ == "__main__":
    main()
