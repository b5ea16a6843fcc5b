#!/usr/bin/python
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later

from __future__ import annotations

DOCUMENTATION = r"""
module: node_plan
short_description: Private. Look at a host once and say what the roles would change
version_added: 1.0.0
description:
  - Private to this collection's roles. Its options and results may change in any release.
  - Fails if any role would refuse. If there is work it takes the hold on the host, and changes nothing else.
  - In check mode it reports the plan as its own change and diff.
author: gpufleet (@gpufleet)
extends_documentation_fragment: [gpufleet.cluster.node_requests, gpufleet.cluster.owner]
attributes:
  check_mode:
    description: Only reads.
    support: full
"""

EXAMPLES = r"""
- name: Preview through a role
  ansible.builtin.import_role:
    name: gpufleet.cluster.nvidia_driver
  check_mode: true
"""

RETURN = r"""
changes:
  description: The plan in words.
  returned: success
  type: list
  elements: str
roles:
  description: For each role, whether it has work, and its files, packages and further steps.
  returned: success
  type: dict
"""

from ansible.module_utils.basic import AnsibleModule  # noqa: F401 - validate-modules looks for it

from ..module_utils import _compile_once  # noqa: F401
from ..module_utils._ecs.secret_arguments import ModuleWithSecrets
from ..module_utils._host.errors import FleetError
from ..module_utils._host.host import Host
from ..module_utils._host.ownership import Held, Run
from ..module_utils._node import planner, request_options, site_hold


def main() -> None:
    host = Host()
    arguments = {**request_options.ARGUMENTS, "owner": {"type": "dict"}}
    module = ModuleWithSecrets(argument_spec=arguments, supports_check_mode=True)
    try:
        with host.snapshot():
            requests = planner.Requests.of(host, module.arguments)
            plan, other = site_hold.plan_for_site(host, requests, Run.of(module.params["owner"]), module.check_mode)
    except Held as held:
        module.fail_json(msg=str(held), held=held.as_dict())
    except FleetError as error:
        plan, other = planner.NodePlan(refusals=[str(error)]), None
    if plan.refusals:
        module.fail_json(msg="\n".join([*plan.refusals, "Nothing was changed."]))
    for warning in (warning for role in plan.roles.values() for warning in role.warnings):
        module.warn(warning)
    diffs = [change.as_diff() for role in plan.roles.values() for change in role.diffs] if module.check_mode else []
    result = {"changes": plan.changes, "roles": plan.for_tasks(host), **({"held": other.as_dict()} if other else {})}
    module.exit_json(changed=module.check_mode and bool(plan.changes), diff=diffs, **result)


if __name__ == "__main__":
    main()
