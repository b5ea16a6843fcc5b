#!/usr/bin/python
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later

from __future__ import annotations

DOCUMENTATION = r"""
module: ecs_task_fit_info
short_description: Find how many copies of an ECS task fit a host or a cluster, and what limits them
version_added: 1.1.0
description:
  - Counts as ECS does, with registered memory, the task's size before its containers', host ports and network
    interfaces.
  - A GPU requirement with a value takes whole GPUs, whatever O(gpu_sharing) is.
  - Give one of O(host), O(instance_type) and O(cluster). With O(host), AWS is not asked and boto3 is not needed.
author: gpufleet (@gpufleet)
extends_documentation_fragment:
  - gpufleet.cluster.aws
  - gpufleet.cluster.attributes.info
options:
  task_definition:
    description: A task definition from the console or from C(describe-task-definition), or Terraform's list of
      containers. It is data, or text in JSON or YAML. YAML text needs ruamel.yaml.
    type: raw
  task_definition_file:
    description: A file with that text, of at most 256 KiB.
    type: path
  gpu_sharing:
    description: How the host shares GPUs. Unset, MPS is taken to be there, as on the Amazon Linux 2023 image. A
      cluster's instances say it themselves.
    type: str
    choices: [none, mps, default_runtime]
  count:
    description: How many copies are wanted, up to 10000. Unset, the advice is about one more than fits.
    type: int
  instance_type:
    description: An empty instance of this type. Its memory is an estimate.
    type: str
  reserved_memory:
    description: With O(instance_type), the MiB that the agent holds back.
    type: int
    default: 0
  eni_trunking:
    description: With O(instance_type), whether the instance gets a trunk interface, so that awsvpc tasks are not
      limited by the type's network interfaces. Unset, it is the account's setting C(awsvpcTrunking).
    type: bool
  cluster:
    description: What its active, connected instances have left.
    type: str
  host:
    description: An empty host, as it registers.
    type: dict
    suboptions:
      cpu:
        description: CPU units, 1024 for each vCPU.
        type: int
        required: true
      memory_mib:
        description: Registered memory.
        type: int
        required: true
      gpus:
        description: How many GPUs.
        type: int
        default: 0
      gpu_memory_mib:
        description: The usable memory of each.
        type: int
        default: 0
      network_interfaces:
        description: How many it can have, its own included. Unset, they do not limit awsvpc tasks.
        type: int
attributes:
  diff_mode:
    description: It shows no diff.
"""

EXAMPLES = r"""
- name: Would two fit a g4dn.xlarge?
  gpufleet.cluster.ecs_task_fit_info:
    task_definition_file: task.json
    instance_type: g4dn.xlarge
    count: 2
  register: fit
"""

RETURN = r"""
task_count:
  description: How many copies fit.
  returned: success
  type: int
fits:
  description: Whether O(count) copies fit, or else one.
  returned: success
  type: bool
limited_by:
  description: Which of V(cpu), V(memory), V(gpu), V(gpu_memory), V(ports) and V(network_interfaces) allow no more.
  returned: success
  type: list
  elements: str
largest_size:
  description: The C(cpu), C(memory_mib), C(gpus) and C(gpu_memory_mib) at which C(count) copies would fit.
  returned: success
  type: dict
advice:
  description: What to change, and what was not judged.
  returned: success
  type: list
  elements: str
estimated:
  description: Whether the host's memory is an estimate.
  returned: success
  type: bool
task:
  description: What one copy takes.
  returned: success
  type: dict
hosts:
  description: For each host its C(name), what it has free, its C(task_count) and C(limited_by).
  returned: success
  type: list
  elements: dict
"""

# validate-modules looks for this import.
from ansible.module_utils.basic import AnsibleModule  # noqa: F401  # pylint: disable=unused-import

from ..module_utils._aws import session
from ..module_utils._ecs import fit, hosts, task_definition, task_file
from ..module_utils._ecs.secret_arguments import ModuleWithSecrets
from ..module_utils._host.errors import Refusal
from ..module_utils._host.report import reporting


def main() -> None:
    module = ModuleWithSecrets(
        argument_spec={
            **session.ARGUMENTS,
            "task_definition": {"type": "raw"},
            "task_definition_file": {"type": "path"},
            "gpu_sharing": {"type": "str", "choices": ["none", "mps", "default_runtime"]},
            "count": {"type": "int"},
            "instance_type": {"type": "str"},
            "reserved_memory": {"type": "int", "default": 0},
            "eni_trunking": {"type": "bool"},
            "cluster": {"type": "str"},
            "host": {
                "type": "dict",
                "options": {
                    "cpu": {"type": "int", "required": True},
                    "memory_mib": {"type": "int", "required": True},
                    "gpus": {"type": "int", "default": 0},
                    "gpu_memory_mib": {"type": "int", "default": 0},
                    "network_interfaces": {"type": "int"},
                },
            },
        },
        supports_check_mode=True,
    )
    params = module.arguments
    sharing = params["gpu_sharing"]
    with reporting(module) as report:
        if sum(bool(params[key]) for key in ("host", "instance_type", "cluster")) != 1:
            raise Refusal("Give one of host, instance_type and cluster.")
        needs = task_definition.needs_of(task_file.load(params["task_definition"], params["task_definition_file"]))
        if params["host"]:
            found = [hosts.given(params["host"], sharing)]
        elif params["instance_type"]:
            found = [hosts.of_type(session.Aws(params), params, needs, report.warnings)]
        else:
            found = hosts.of_cluster(session.Aws(params), params["cluster"], needs, report.warnings)
        report.values.update(fit.answer(needs, found, sharing, params["count"]))
        report.values["estimated"] = bool(params["instance_type"])


if __name__ == "__main__":
    main()
