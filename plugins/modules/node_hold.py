#!/usr/bin/python
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later

from __future__ import annotations

DOCUMENTATION = r"""
module: node_hold
short_description: Private. Keep new jobs off a host while a role disturbs it
version_added: 1.0.0
description:
  - Private to this collection's roles. Its options and results may change in any release.
author: gpufleet (@gpufleet)
options:
  state:
    description:
      - V(held) drains a Slurm node and then looks for running work. If there is any, the drain ends again.
      - V(released) ends that drain, if the driver answers and the drain is still ours.
    type: str
    choices: [held, released]
    required: true
  reason:
    description: The drain's reason.
    type: str
    default: maintenance
attributes:
  check_mode:
    description: The plan shows it instead.
    support: none
"""

EXAMPLES = r"""
- name: Keep new jobs away
  gpufleet.cluster.node_hold:
    state: held
"""

RETURN = r"""
work:
  description: The jobs, GPU containers and GPU processes that run.
  returned: success
  type: list
  elements: str
"""

from ansible.module_utils.basic import AnsibleModule

from ..module_utils._fleet import activity
from ..module_utils._host.report import reporting


def main() -> None:
    module = AnsibleModule(
        argument_spec={
            "state": {"type": "str", "choices": ["held", "released"], "required": True},
            "reason": {"type": "str", "default": "maintenance"},
        }
    )
    with reporting(module) as report:
        report.values["work"] = []
        if module.params["state"] == "held":
            activity.clear_host(module.params["reason"], report)
        else:
            activity.reopen_host(report)


if __name__ == "__main__":
    main()
