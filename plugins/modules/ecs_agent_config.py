#!/usr/bin/python
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later

from __future__ import annotations

DOCUMENTATION = r"""
module: ecs_agent_config
short_description: Set values in the ECS agent's config file
version_added: 1.1.0
description:
  - Reads the file as the agent does, which is not as a shell does. Other lines stay, and those that the agent would
    misread get a warning.
  - Another cluster on a registered host is refused before anything is written, since the agent would not start.
  - A restart leaves tasks running. If the agent then does not register, the file is put back.
author: gpufleet (@gpufleet)
extends_documentation_fragment: gpufleet.cluster.attributes.check_and_diff
options:
  config_file:
    description: The file. One that is not the agent's own is only edited.
    type: path
    default: /etc/ecs/ecs.config
  settings:
    description: Keys and values. Null removes a key. A boolean, list or mapping is written as JSON on one line.
      Values of keys such as C(ECS_ENGINE_AUTH_DATA) stay out of logs and diffs.
    type: dict
    required: true
  restart:
    description: Restart the agent if it has not read the file yet. Refused if GPU support is on and the driver does
      not answer.
    type: bool
    default: false
  wait_timeout:
    description: Seconds to wait for the restarted agent to register.
    type: int
    default: 300
attributes:
  diff_mode:
    description: Shows the given keys.
"""

EXAMPLES = r"""
- name: Drain on a spot interruption
  gpufleet.cluster.ecs_agent_config:
    settings:
      ECS_ENABLE_SPOT_INSTANCE_DRAINING: true
      ECS_LOGLEVEL: null
    restart: true
"""

RETURN = r"""
changed_settings:
  description: The keys that the agent will read differently.
  returned: success
  type: list
  elements: str
restart_needed:
  description: The running agent has not read the file as it is.
  returned: success
  type: bool
restarted:
  description: The agent was restarted.
  returned: success
  type: bool
registration_needed:
  description: This run changed a setting that takes effect only at a new registration.
  returned: success
  type: bool
"""

# validate-modules looks for this import.
from ansible.module_utils.basic import AnsibleModule  # noqa: F401  # pylint: disable=unused-import

from ..module_utils._ecs import config
from ..module_utils._ecs.secret_arguments import ModuleWithSecrets
from ..module_utils._host.ansible_host import host_of
from ..module_utils._host.report import reporting
from ..module_utils._node import ecs_settings


def main() -> None:
    module = ModuleWithSecrets(
        argument_spec={
            "config_file": {"type": "path", "default": "/etc/ecs/ecs.config"},
            "settings": {"type": "dict", "required": True, "no_log": True},
            "restart": {"type": "bool", "default": False},
            "wait_timeout": {"type": "int", "default": 300},
        },
        supports_check_mode=True,
    )
    host, params = host_of(module), module.arguments
    with reporting(module) as report:
        settings = config.settings_of(params["settings"])
        ecs_settings.apply(host, params["config_file"], settings, params["restart"], params["wait_timeout"], report)


if __name__ == "__main__":
    main()
