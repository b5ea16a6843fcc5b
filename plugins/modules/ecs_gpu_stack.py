#!/usr/bin/python
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later

from __future__ import annotations

DOCUMENTATION = r"""
module: ecs_gpu_stack
short_description: Private. Deploy or remove the stack of the role ecs_gpu_cluster
version_added: 1.1.0
description:
  - Private to this collection, and free to change.
author: gpufleet (@gpufleet)
extends_documentation_fragment:
  - gpufleet.cluster.aws
options:
  base_dir: {description: Where the relative paths of task definitions start., type: path, default: .}
  name: {description: See the role., type: str, required: true}
  state: {description: See the role., type: str, choices: [present, absent], default: present}
  instance_type: {description: See the role., type: str, default: g4dn.xlarge}
  image: {description: See the role., type: str, default: al2023}
  min_size: {description: See the role., type: int, default: 0}
  max_size: {description: See the role., type: int, default: 10}
  disk_gib: {description: See the role., type: int, default: 100}
  subnets: {description: See the role., type: list, elements: str, default: []}
  reservation_id: {description: See the role., type: str}
  gpu_sharing: {description: See the role., type: str, choices: [none, mps, default_runtime]}
  reserved_memory: {description: See the role., type: int}
  attributes: {description: See the role., type: dict}
  settings: {description: See the role., type: dict, default: {}}
  log_retention_days: {description: See the role., type: int, default: 30}
  allow_terminate: {description: See the role., type: bool, default: false}
  wait_timeout: {description: See the role., type: int, default: 3600}
  tasks:
    description: See the role.
    type: list
    elements: dict
    suboptions:
      name: {description: The service's name. The default is the definition's family., type: str}
      count: {description: How many run., type: int, default: 1}
      task_definition: {description: A task definition as text or as data., type: raw}
      task_definition_file: {description: A file with it in JSON or YAML., type: path}
"""

EXAMPLES = r"""
- name: Use the role instead
  ansible.builtin.include_role:
    name: gpufleet.cluster.ecs_gpu_cluster
"""

# validate-modules looks for this import.
from ansible.module_utils.basic import AnsibleModule  # noqa: F401  # pylint: disable=unused-import

from ..module_utils._aws import session
from ..module_utils._ecs.secret_arguments import ModuleWithSecrets
from ..module_utils._ecs_cluster import ecs_stack
from ..module_utils._host.report import reporting


def main() -> None:
    module = ModuleWithSecrets(
        argument_spec={
            **session.ARGUMENTS,
            "name": {"type": "str", "required": True},
            "state": {"type": "str", "choices": ["present", "absent"], "default": "present"},
            "instance_type": {"type": "str", "default": "g4dn.xlarge"},
            "image": {"type": "str", "default": "al2023"},
            "min_size": {"type": "int", "default": 0},
            "max_size": {"type": "int", "default": 10},
            "disk_gib": {"type": "int", "default": 100},
            "subnets": {"type": "list", "elements": "str", "default": []},
            "reservation_id": {"type": "str"},
            "gpu_sharing": {"type": "str", "choices": ["none", "mps", "default_runtime"]},
            "reserved_memory": {"type": "int"},
            "attributes": {"type": "dict"},
            "settings": {"type": "dict", "default": {}, "no_log": True},
            "tasks": {
                "type": "list",
                "elements": "dict",
                "options": {
                    "name": {"type": "str"},
                    "count": {"type": "int", "default": 1},
                    "task_definition": {"type": "raw"},
                    "task_definition_file": {"type": "path"},
                },
            },
            "base_dir": {"type": "path", "default": "."},
            "log_retention_days": {"type": "int", "default": 30},
            "allow_terminate": {"type": "bool", "default": False},
            "wait_timeout": {"type": "int", "default": 3600},
        },
        supports_check_mode=True,
    )
    params = module.arguments
    with reporting(module) as report:
        ensure = ecs_stack.present if params["state"] == "present" else ecs_stack.absent
        ensure(aws := session.Aws(params), params, report)
        report.values["summary"] = ecs_stack.summary(aws, params["name"], report)


if __name__ == "__main__":
    main()
