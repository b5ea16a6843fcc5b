#!/usr/bin/python
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later

from __future__ import annotations

DOCUMENTATION = r"""
module: gpu_health_apply
short_description: Private. Install or remove the health check on a node
version_added: 1.2.0
description:
  - Private to the role C(gpu_health). Its options and results may change in any release.
author: gpufleet (@gpufleet)
extends_documentation_fragment: [gpufleet.cluster.node_requests.health, gpufleet.cluster.owner]
attributes:
  check_mode:
    description: The role's plan is the preview.
    support: none
"""

EXAMPLES = r"""
- name: Apply through the role
  ansible.builtin.import_role:
    name: gpufleet.cluster.gpu_health
"""

RETURN = r"""
changes:
  description: What was done, in words.
  returned: success
  type: list
  elements: str
"""

from ansible.module_utils.basic import AnsibleModule

from ..module_utils._health_agent import install
from ..module_utils._host import node_holds
from ..module_utils._host.host import Host
from ..module_utils._host.ownership import Run
from ..module_utils._host.report import reporting
from ..module_utils._node import request_options


def main() -> None:
    host = Host()
    module = AnsibleModule(
        argument_spec={
            "owner": {"type": "dict"},
            "request": {"type": "dict", "required": True, "options": request_options.HEALTH},
        }
    )
    with reporting(module) as report, node_holds.site_step(host, Run.of(module.params["owner"])):
        request = install.HealthRequest.of(module.params["request"])
        planned = install.plan(host, request)
        report.changed, report.values["changes"] = bool(planned.changes), planned.changes
        install.apply(host, request, planned)


if __name__ == "__main__":
    main()
