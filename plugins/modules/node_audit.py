#!/usr/bin/python
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later

from __future__ import annotations

DOCUMENTATION = r"""
module: node_audit
short_description: Private. Look at a host once for the audit
version_added: 1.2.0
description:
  - Private to the role C(gpu_audit). Its options and results may change in any release.
  - Changes nothing. Ill health, drift and what the roles would refuse are problems in its result, and do not fail it.
author: gpufleet (@gpufleet)
extends_documentation_fragment: gpufleet.cluster.node_requests
options:
  gpu_audit_roles:
    description: Here only to be checked, which saves a task on every host.
    type: list
    elements: str
    choices: [nvidia_driver, nvidia_container_toolkit, slurm_node, ecs_agent, gpu_health]
  health:
    description: Options of M(gpufleet.cluster.nvidia_gpu_health_info), in place of those of the role C(gpu_health).
    type: dict
    default: {}
    suboptions:
      expected_gpus: {description: See that module., type: int}
      expected_pcie_width: {description: See that module., type: int}
      severities: {description: See that module., type: dict}
      repaired_at: {description: See that module., type: str}
      fabric_grace_seconds: {description: See that module., type: int}
      slowdown_seconds: {description: See that module., type: int}
      timeout: {description: See that module., type: int}
  min_driver_version:
    description: See the role.
    type: raw
  min_toolkit_version:
    description: See the role.
    type: raw
attributes:
  check_mode:
    description: Only reads.
    support: full
"""

EXAMPLES = r"""
- name: Audit through the role
  ansible.builtin.import_role:
    name: gpufleet.cluster.gpu_audit
"""

RETURN = r"""
row:
  description: The host as the JSON report has it, without its name and status.
  returned: success
  type: dict
"""

from dataclasses import asdict

from ansible.module_utils.basic import AnsibleModule  # noqa: F401 - validate-modules looks for it

from ..module_utils import _compile_once  # noqa: F401
from ..module_utils._audit import host_report
from ..module_utils._audit.minimums import Minimums
from ..module_utils._ecs.secret_arguments import ModuleWithSecrets
from ..module_utils._host.host import Host
from ..module_utils._host.report import reporting
from ..module_utils._node import planner, request_options
from ..module_utils._nvidia.health import settings


def main() -> None:
    host = Host()
    overrides = {name: {"type": option["type"]} for name, option in settings.ARGUMENTS.items()}
    module = ModuleWithSecrets(
        argument_spec={
            **request_options.ARGUMENTS,
            "gpu_audit_roles": {"type": "list", "elements": "str", "choices": list(planner.ROLES)},
            "health": {"type": "dict", "default": {}, "options": overrides},
            "min_driver_version": {"type": "raw"},
            "min_toolkit_version": {"type": "raw"},
        },
        supports_check_mode=True,
    )
    params = module.arguments
    with reporting(module) as report:
        minimums = Minimums.of(params["min_driver_version"], params["min_toolkit_version"])
        report.values["row"] = asdict(host_report.look(host, params, host_report.settings_for(host, params), minimums))


if __name__ == "__main__":
    main()
