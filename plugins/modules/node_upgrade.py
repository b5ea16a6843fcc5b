#!/usr/bin/python
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later

from __future__ import annotations

DOCUMENTATION = r"""
module: node_upgrade
short_description: Private. Change the driver and the container toolkit of one emptied host, or go back
version_added: 1.2.0
description:
  - Private to this collection's roles. Its options and results may change in any release.
  - It never drains or resumes a node, and never stops a job or a container.
  - The actions plan, download and change need O(nvidia_driver). A change starts only while O(owner) holds the host.
author: gpufleet (@gpufleet)
extends_documentation_fragment: gpufleet.cluster.owner
options:
  nvidia_driver:
    description: The options of that role.
    type: dict
  nvidia_container_toolkit:
    description: The options of that role.
    type: dict
  action:
    description:
      - V(plan) only reads, and fails on any refusal.
      - V(download) fetches the new packages and those needed to go back. Jobs may run meanwhile.
      - V(change) may reboot the host, so start it with C(async) and C(poll=0), and again whenever the phase is
        V(interrupted). How it ended is in the phase, not in a failure.
      - V(status) only reads.
      - V(close) removes an ended record and the downloaded packages.
    type: str
    choices: [plan, download, change, status, close]
    required: true
  ecs:
    description: This is an ECS host, where the role ecs_agent sets Docker's runtime.
    type: bool
    default: false
  validate_command:
    description: Run as root and without a shell, after the health checks. It must pass after going back, too.
    type: str
    default: ""
  validate_timeout:
    description: Its time limit in seconds.
    type: int
    default: 600
  run:
    description: An id of the playbook's run. A broken host is tried again only by another run.
    type: str
    default: ""
  allow_image:
    description: Also change a ParallelCluster compute node, or an image that installs its module at each boot.
    type: bool
    default: false
  ignored_gpus:
    description: The variable gpufleet_ignored_gpus. V(plan) refuses a host whose own copy differs.
    type: raw
attributes:
  check_mode:
    description: V(plan) and V(status) are as ever. The others only report the status.
    support: full
"""

EXAMPLES = r"""
- name: See how far the upgrade is
  gpufleet.cluster.node_upgrade:
    action: status
"""

RETURN = r"""
work:
  description: Whether the driver or the toolkit is to change, or an upgrade is to be finished.
  returned: for plan
  type: bool
kind:
  description: The kind of card.
  returned: for plan
  type: str
driver_from:
  description: The driver's version before.
  returned: success
  type: str
driver_to:
  description: The driver's version after.
  returned: success
  type: str
kernel_module_from:
  description: The kernel module before, V(open) or V(proprietary). Empty where that is not known.
  returned: success
  type: str
kernel_module_to:
  description: The kernel module after.
  returned: success
  type: str
toolkit_from:
  description: The toolkit's version before, or empty.
  returned: for plan
  type: str
toolkit_to:
  description: The toolkit's version after, or empty.
  returned: for plan
  type: str
changes:
  description: The plan in words.
  returned: for plan
  type: list
  elements: str
faults:
  description: The health checks' errors. While a change is open, those from before it.
  returned: for plan
  type: list
  elements: str
phase:
  description: One of none, working, rebooting, interrupted, busy, blocked, upgraded, rolled_back and broken.
  returned: except for plan
  type: str
step:
  description: The latest step.
  returned: except for plan
  type: str
message:
  description: How it ended and why, or what it waits for.
  returned: except for plan
  type: str
run:
  description: The run that last started the change.
  returned: except for plan
  type: str
"""

from ansible.module_utils.basic import AnsibleModule

from ..module_utils._host.host import Host
from ..module_utils._host.report import reporting
from ..module_utils._operations.upgrade import actions


def main() -> None:
    host = Host()
    module = AnsibleModule(
        argument_spec={
            "owner": {"type": "dict"},
            "action": {"type": "str", "choices": ["plan", "download", "change", "status", "close"], "required": True},
            "nvidia_driver": {"type": "dict"},
            "nvidia_container_toolkit": {"type": "dict"},
            "ecs": {"type": "bool", "default": False},
            "validate_command": {"type": "str", "default": ""},
            "validate_timeout": {"type": "int", "default": 600},
            "run": {"type": "str", "default": ""},
            "allow_image": {"type": "bool", "default": False},
            "ignored_gpus": {"type": "raw"},
        },
        required_if=[
            ("action", "plan", ["nvidia_driver"]),
            ("action", "download", ["nvidia_driver"]),
            ("action", "change", ["nvidia_driver", "owner"]),
        ],
        supports_check_mode=True,
    )
    with reporting(module) as report:
        actions.act(host, module.params, report)


if __name__ == "__main__":
    main()
