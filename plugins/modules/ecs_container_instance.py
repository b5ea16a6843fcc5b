#!/usr/bin/python
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later

from __future__ import annotations

DOCUMENTATION = r"""
module: ecs_container_instance
short_description: Drain, activate or deregister an ECS container instance, and set its attributes
version_added: 1.1.0
description:
  - Draining moves the tasks of services, and never stops other tasks. Those are named. No task is stopped by this
    module.
author: gpufleet (@gpufleet)
extends_documentation_fragment:
  - gpufleet.cluster.aws
  - gpufleet.cluster.attributes.check_and_diff
options:
  cluster:
    description: The cluster's name or ARN.
    type: str
    required: true
  instance_id:
    description: The EC2 or ECS Anywhere id (V(i-...) or V(mi-...)), or the container instance's id or ARN.
    type: str
    required: true
  state:
    description: Unset, it stays as it is. V(absent) deregisters it; the host then needs a new registration to come
      back.
    type: str
    choices: [active, draining, absent]
  attributes:
    description: Custom attributes to set. Null removes one.
    type: dict
    default: {}
  force:
    description: Deregister it although it runs tasks, which ECS then loses track of.
    type: bool
    default: false
  wait:
    description: Wait until a draining instance has no task. With O(state=absent), drain it first. When the time runs
      out the task fails, and the instance stays DRAINING.
    type: bool
    default: false
  wait_timeout:
    description: Seconds to wait.
    type: int
    default: 600
attributes:
  check_mode:
    description: Reports what would change, and does not wait.
  diff_mode:
    description: Shows the status and attributes.
"""

EXAMPLES = r"""
- name: Drain a host and wait up to an hour
  gpufleet.cluster.ecs_container_instance:
    cluster: inference
    instance_id: i-0123456789abcdef0
    state: draining
    wait: true
    wait_timeout: 3600
"""

RETURN = r"""
container_instance:
  description: Its C(arn), C(instance_id), C(status), C(agent_connected) and custom C(attributes), or null if it was
    not registered.
  returned: success
  type: dict
tasks:
  description: Its tasks, each with C(id), C(task_definition), C(status) and C(service), which is null for one that
    draining never stops.
  returned: also on a failure
  type: list
  elements: dict
"""

from ..module_utils._aws import session
from ..module_utils._ecs import instance_change
from ..module_utils._host.module import request_of, running

ARGUMENTS = {
    **session.ARGUMENTS,
    "cluster": {"type": "str", "required": True},
    "instance_id": {"type": "str", "required": True},
    "state": {"type": "str", "choices": ["active", "draining", "absent"]},
    "attributes": {"type": "dict", "default": {}},
    "force": {"type": "bool", "default": False},
    "wait": {"type": "bool", "default": False},
    "wait_timeout": {"type": "int", "default": 600},
}


def main() -> None:
    with running(ARGUMENTS) as (params, report):
        request = request_of(instance_change.InstanceRequest, params)
        instance_change.ensure(session.Aws(params), request, report)


if __name__ == "__main__":
    main()
