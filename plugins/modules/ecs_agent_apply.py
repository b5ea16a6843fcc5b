#!/usr/bin/python
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later

from __future__ import annotations

DOCUMENTATION = r"""
module: ecs_agent_apply
short_description: Install, set up and start the ECS agent for the role ecs_agent (private)
version_added: 1.1.0
description:
  - Private to this collection, and free to change.
author: gpufleet (@gpufleet)
extends_documentation_fragment: gpufleet.cluster.owner
options:
  request:
    description: The role's variables, without their prefix.
    type: dict
    required: true
  settings:
    description: The role's settings, which may hold secrets.
    type: dict
    default: {}
attributes:
  check_mode:
    description: The plan stands for it.
    support: none
  diff_mode:
    description: It shows no diff.
    support: none
"""

EXAMPLES = r"""
- name: Use the role instead
  ansible.builtin.include_role:
    name: gpufleet.cluster.ecs_agent
"""

RETURN = r"""
container_instance_arn:
  description: The host's registration.
  returned: unless run from user data
  type: str
"""

from ansible.module_utils.basic import AnsibleModule  # noqa: F401 - validate-modules looks for it

from ..module_utils._ecs.secret_arguments import ModuleWithSecrets
from ..module_utils._host import node_holds
from ..module_utils._host.host import Host
from ..module_utils._host.ownership import Run
from ..module_utils._host.report import reporting
from ..module_utils._node import ecs_node, ecs_node_change


def main() -> None:
    host = Host()
    module = ModuleWithSecrets(
        argument_spec={
            "owner": {"type": "dict"},
            "request": {"type": "dict", "required": True},
            "settings": {"type": "dict", "default": {}, "no_log": True},
        },
        supports_check_mode=False,
    )
    params = module.arguments
    with reporting(module) as report, node_holds.site_step(host, Run.of(params["owner"])):
        ecs_node_change.apply(host, ecs_node.EcsAgentRequest.of(params["request"], params["settings"]), report)


if __name__ == "__main__":
    main()
