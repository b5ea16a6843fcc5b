#!/usr/bin/python
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later

from __future__ import annotations

DOCUMENTATION = r"""
module: node_owner
short_description: Private. Take, keep or give back this run's hold on a host
version_added: 1.3.0
description:
  - Private to this collection's roles. Its options and results may change in any release.
  - Fails while another run has the hold, and takes over that of a run which has died.
author: gpufleet (@gpufleet)
extends_documentation_fragment: gpufleet.cluster.owner
options:
  state:
    description: V(free) takes nothing, and fails while another run may be changing the host.
    type: str
    choices: [taken, renewed, released, free]
    required: true
  purpose:
    description: V(drain) holds only the host's drain. The others hold the host.
    type: str
    choices: [site, upgrade, resume, drain]
    required: true
  lease:
    description: The seconds of silence after which a run on another machine may take this one for dead.
    type: int
    default: 600
  patience:
    description: The seconds for which the action plugin waits for a holder that may be dead, or for its work.
    type: int
  override_drain:
    description: A resume goes ahead while drain_nodes still waits for the host's jobs.
    type: bool
    default: false
attributes:
  check_mode:
    description: Takes nothing, and fails all the same.
    support: full
"""

EXAMPLES = r"""
- name: Keep other runs off the host
  gpufleet.cluster.node_owner:
    state: taken
    purpose: site
"""

RETURN = r"""
owner:
  description: This run.
  returned: success
  type: dict
contender:
  description: Names another run that may be changing the host, or is empty.
  returned: when a drain is taken
  type: str
held:
  description: The other run's hold.
  returned: when another run has it
  type: dict
"""

from typing import Any

from ansible.module_utils.basic import AnsibleModule

from ..module_utils._host import node_holds
from ..module_utils._host.host import Host
from ..module_utils._host.node_holds import Subject
from ..module_utils._host.ownership import Run
from ..module_utils._host.report import Report, reporting
from ..module_utils._node import site_hold


def _take(host: Host, run: Run, params: dict[str, Any], report: Report) -> None:
    purpose, lease = params["purpose"], params["lease"]
    if purpose == "drain":
        try:
            site_hold.take_for_drain(host, run, lease, report.check_mode)
        finally:
            report.values["contender"] = site_hold.contender(host, run)
    elif purpose == "resume":
        site_hold.take_for_resume(host, run, lease, params["override_drain"], report.check_mode)
    elif report.check_mode:
        node_holds.check(host, run)
    elif purpose == "site":
        site_hold.take_for_site(host, run)
    else:
        node_holds.take(host, run, lease=lease)


def main() -> None:
    host = Host()
    module = AnsibleModule(
        argument_spec={
            "owner": {"type": "dict"},
            "state": {"type": "str", "choices": ["taken", "renewed", "released", "free"], "required": True},
            "purpose": {"type": "str", "choices": ["site", "upgrade", "resume", "drain"], "required": True},
            "lease": {"type": "int", "default": 600},
            "patience": {"type": "int"},
            "override_drain": {"type": "bool", "default": False},
        },
        supports_check_mode=True,
    )
    params = module.params
    with reporting(module) as report:
        run, report.values["owner"] = Run.of(params["owner"]), params["owner"]
        subject = Subject.DRAIN if params["purpose"] == "drain" else Subject.NODE
        if params["state"] == "taken":
            _take(host, run, params, report)
        elif params["state"] == "free":
            node_holds.check(host, run)
        elif params["state"] == "renewed" and not module.check_mode:
            node_holds.renew(host, run, subject, params["lease"])
        elif not module.check_mode:
            node_holds.release(host, run, subject)


if __name__ == "__main__":
    main()
