#!/usr/bin/python
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later

from __future__ import annotations

DOCUMENTATION = r"""
module: gpu_audit_report
short_description: Private. Write and upload the reports of an audit
version_added: 1.2.0
description:
  - Private to the role C(gpu_audit). Its options and results may change in any release.
  - Needs boto3 only for O(upload_to).
author: gpufleet (@gpufleet)
extends_documentation_fragment: gpufleet.cluster.aws
options:
  check_only:
    description: Only check the other options, before there are answers.
    type: bool
    default: false
  answers:
    description: Each host's name and result of M(gpufleet.cluster.node_components). The action plugin fills it in.
    type: list
    elements: dict
    default: []
  output_dir:
    description: See the role.
    type: str
    default: ""
  upload_to:
    description: See the role.
    type: str
    default: ""
  fail_on:
    description: See the role.
    type: list
    elements: str
    choices: [unhealthy, unreachable, drift, outdated, warning]
    default: []
"""

EXAMPLES = r"""
- name: Audit through the role
  ansible.builtin.import_role:
    name: gpufleet.cluster.gpu_audit
"""

from ..module_utils._audit import delivery, fleet, formats
from ..module_utils._audit.row import Row
from ..module_utils._aws import session
from ..module_utils._host import times
from ..module_utils._host.module import running

ARGUMENTS = {
    **session.ARGUMENTS,
    "check_only": {"type": "bool", "default": False},
    "answers": {"type": "list", "elements": "dict", "default": []},
    "output_dir": {"type": "str", "default": ""},
    "upload_to": {"type": "str", "default": ""},
    "fail_on": {"type": "list", "elements": "str", "choices": list(fleet.FAIL_ON), "default": []},
}


def main() -> None:
    with running(ARGUMENTS) as (params, report):
        destinations = delivery.destinations(params)
        if not params["check_only"]:
            audit = fleet.Fleet.of(map(Row.of, params["answers"]), times.iso(times.now()) or "")
            written, errors = delivery.deliver(audit, [] if report.check_mode else destinations)
            report.changed = bool(written)
            report.values |= {"table": formats.table(audit), "summary": audit.summary, "reports": written}
            report.values["failures"] = [*errors, *audit.failures(params["fail_on"])]


if __name__ == "__main__":
    main()
