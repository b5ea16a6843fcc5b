#!/usr/bin/python
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later

from __future__ import annotations

DOCUMENTATION = r"""
module: node_packages
short_description: Private. Carry out a planned apt or dnf transaction
version_added: 1.2.0
description:
  - Private to this collection's roles. Its options and results may change in any release.
  - Installs, removes and switches a stream in one transaction with a time limit, which M(ansible.builtin.apt) and
    M(ansible.builtin.dnf) cannot. A failed DKMS build is reported with the telling lines of its log.
author: gpufleet (@gpufleet)
extends_documentation_fragment: gpufleet.cluster.owner
options:
  transaction:
    description: As M(gpufleet.cluster.node_plan) has rehearsed it.
    type: dict
    required: true
attributes:
  check_mode:
    description: The plan shows it instead.
    support: none
"""

EXAMPLES = r"""
- name: Install one version
  gpufleet.cluster.node_packages:
    transaction:
      install: {nvidia-container-toolkit: 1.20.2-1}
"""

RETURN = r"""
msg:
  description: What apt or dnf said, with the errors of a DKMS build.
  returned: failure
  type: str
"""

import time

from ansible.module_utils.basic import AnsibleModule

from ..module_utils._host import node_holds, system
from ..module_utils._host.errors import FleetError
from ..module_utils._host.host import Host
from ..module_utils._host.ownership import Run
from ..module_utils._host.plan import Transaction
from ..module_utils._host.report import reporting
from ..module_utils._nvidia.driver import dkms
from ..module_utils._packages import package_manager


def main() -> None:
    host = Host()
    module = AnsibleModule(argument_spec={"owner": {"type": "dict"}, "transaction": {"type": "dict", "required": True}})
    with reporting(module) as report, node_holds.site_step(host, Run.of(module.params["owner"])):
        report.changed, started = True, time.time()
        try:
            package_manager.carry_out(host, system.read(host), Transaction(**module.params["transaction"]))
        except FleetError as error:
            raise FleetError(f"{error}{dkms.build_errors(host, since=started)}") from error


if __name__ == "__main__":
    main()
