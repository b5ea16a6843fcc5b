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
extends_documentation_fragment: gpufleet.cluster.owner
options:
  state:
    description:
      - V(held) drains a Slurm node and then looks for running work. If there is any, the drain ends again.
      - V(released) gives back the hold on the host, once no step of this run is at work there. It first ends that
        drain, if the driver answers and the drain is still ours.
    type: str
    choices: [held, released]
    required: true
  reason:
    description: The drain's reason.
    type: str
    default: maintenance
  may_wait:
    description: With V(held), running work is a result and no failure.
    type: bool
    default: false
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
run:
  description: The id of the run that holds the host.
  returned: success
  type: str
"""

from ansible.module_utils.basic import AnsibleModule

from ..module_utils._host import node_holds
from ..module_utils._host.errors import Refusal
from ..module_utils._host.host import Host
from ..module_utils._host.ownership import Run
from ..module_utils._host.report import reporting
from ..module_utils._node import site_hold, workload


def main() -> None:
    host = Host()
    module = AnsibleModule(
        argument_spec={
            "owner": {"type": "dict"},
            "may_wait": {"type": "bool", "default": False},
            "state": {"type": "str", "choices": ["held", "released"], "required": True},
            "reason": {"type": "str", "default": "maintenance"},
        }
    )
    params = module.params
    with reporting(module) as report:
        run = Run.of(params["owner"])
        report.values.update(work=[], run=run.id)
        if params["state"] == "released":
            site_hold.end_site(host, run, report)
            return
        with node_holds.site_step(host, run):
            workload.clear_host(host, params["reason"], report)
        if (work := report.values["work"]) and not params["may_wait"]:
            raise Refusal(
                f"Work has started here since the plan, which rules out {params['reason']}: {', '.join(work)}. "
                "It was not disturbed. Run again when the host is idle, or use upgrade_driver, which waits for jobs."
            )


if __name__ == "__main__":
    main()
