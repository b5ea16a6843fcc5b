#!/usr/bin/python
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later

from __future__ import annotations

DOCUMENTATION = r"""
module: nvidia_fabric_reset
short_description: Private. Reset the GPUs and start fabric manager again
version_added: 1.3.0
description:
  - Private to this collection's roles. Its options and results may change in any release.
  - Stops the services that hold a GPU, resets all GPUs, starts fabric manager, and puts settings and services back.
  - Fails before any change on a host that has a job, a GPU container or another GPU process.
author: gpufleet (@gpufleet)
extends_documentation_fragment: gpufleet.cluster.owner
options:
  may_reboot:
    description: A reboot follows where the reset fails, so that failure is only a warning.
    type: bool
    default: false
attributes:
  check_mode:
    description: The plan shows it instead.
    support: none
"""

EXAMPLES = r"""
- name: Reset the GPUs through the role
  ansible.builtin.import_role:
    name: gpufleet.cluster.nvidia_driver
  vars:
    nvidia_driver_allow_reset: true
"""

RETURN = r"""
msg:
  description: Why the GPUs were not reset, or what did not come back.
  returned: failure
  type: str
"""

from ansible.module_utils.basic import AnsibleModule

from ..module_utils._host import node_holds
from ..module_utils._host.errors import FleetError
from ..module_utils._host.host import Host
from ..module_utils._host.ownership import Run
from ..module_utils._host.report import reporting
from ..module_utils._node import fabric_reset


def main() -> None:
    host = Host()
    module = AnsibleModule(argument_spec={"owner": {"type": "dict"}, "may_reboot": {"type": "bool", "default": False}})
    with reporting(module) as report, node_holds.site_step(host, Run.of(module.params["owner"])):
        report.changed = True
        try:
            fabric_reset.carry_out(host)
        except FleetError as error:
            if not module.params["may_reboot"]:
                raise
            report.warnings.append(str(error))


if __name__ == "__main__":
    main()
