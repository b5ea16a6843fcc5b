# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later

from __future__ import annotations

DOCUMENTATION = r"""
name: ecs_user_data
short_description: EC2 user data that sets up the ECS agent for GPUs
version_added: 1.1.0
description:
  - A shell script for the ECS-optimized GPU images, Amazon Linux 2 included. It leaves the files that the role
    C(ecs_agent) would write, and waits for nothing.
  - Anyone who may read the launch template can read it, so keep secrets out.
author: gpufleet (@gpufleet)
options:
  _input:
    description: The variables of the role C(ecs_agent) without their prefix, namely C(cluster), and if wanted
      C(gpu_sharing), C(gpu_support), C(runtime), C(reserved_memory), C(attributes) and C(settings).
    type: dict
    required: true
"""

EXAMPLES = r"""
user_data: "{{ {'cluster': 'inference', 'gpu_sharing': 'mps'} | gpufleet.cluster.ecs_user_data }}"
"""

RETURN = r"""
_value:
  description: The script, not yet in base64.
  type: str
"""

from collections.abc import Callable, Mapping

from ansible.errors import AnsibleFilterError

from ..module_utils._ecs import agent_request, user_data
from ..module_utils._host.errors import FleetError

OPTIONS = (*agent_request.KEYS, "gpu_sharing", "settings")


def ecs_user_data(request: object) -> str:
    if not isinstance(request, Mapping) or set(request) - set(OPTIONS):
        raise AnsibleFilterError(f"ecs_user_data takes a mapping with {', '.join(OPTIONS)}.")
    try:
        return user_data.render(agent_request.AgentOptions.of(request, request.get("settings") or {}))
    except FleetError as error:
        raise AnsibleFilterError(str(error)) from error


class FilterModule:
    def filters(self) -> dict[str, Callable[[object], str]]:
        return {"ecs_user_data": ecs_user_data}
