#!/usr/bin/python
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later

from __future__ import annotations

DOCUMENTATION = r"""
module: node_components
short_description: Private. Plan, apply or audit the roles of a node
version_added: 1.3.0
description:
  - Private to this collection's roles. Its options and results may change in any release.
  - Its action plugin reads the roles' variables, and fills in every option but O(step).
author: gpufleet (@gpufleet)
extends_documentation_fragment: gpufleet.cluster.owner
options:
  step:
    description:
      - On a node, V(plan) and V(audit) only read. V(apply) may pause for a reboot or for the Slurm controller, and
        V(resume) goes on from there. V(refresh) passes a change of that controller on, and V(release) ends a pause.
      - V(confirm_idle) comes right before a reboot, and fails if work has started during the pause.
      - V(read_controller), V(read_secrets) and V(define_nodes) run on the Slurm controller.
      - The action plugin carries out two more steps by itself, which check the variables and show the plans.
    type: str
    required: true
    choices: [plan, audit, apply, confirm_idle, resume, refresh, release, read_controller, read_secrets, define_nodes]
  request:
    description: The roles' options, without their secrets.
    type: dict
    default: {}
  secrets:
    description: The options that are secret, by role.
    type: dict
    default: {}
  ecs_settings:
    description: The value of C(ecs_agent_settings), of which only a part is secret.
    type: dict
    default: {}
  shared:
    description: The result of V(read_secrets).
    type: dict
    default: {}
  given:
    description: What else the step needs.
    type: dict
    default: {}
"""

EXAMPLES = r"""
- name: Use it through a role
  ansible.builtin.import_role:
    name: gpufleet.cluster.nvidia_driver
"""

from dataclasses import asdict
from typing import Any

from ansible.module_utils.basic import AnsibleModule  # noqa: F401  # pylint: disable=unused-import

from ..module_utils._ecs.secret_arguments import ModuleWithSecrets
from ..module_utils._host.ansible_host import host_of
from ..module_utils._host.errors import Refusal
from ..module_utils._host.host import Host
from ..module_utils._host.ownership import Run
from ..module_utils._host.report import Report, reporting

ONLY_READ = ("plan", "audit", "read_controller", "read_secrets")
ON_CONTROLLER = ("read_controller", "read_secrets", "define_nodes")
STEPS = ("plan", "audit", "apply", "confirm_idle", "resume", "refresh", "release", *ON_CONTROLLER)

# Each step imports only what it needs: Ansible ships sources, and compiling them is much of a run's time.


def _on_controller(host: Host, step: str, given: dict[str, Any], report: Report) -> None:
    from ..module_utils._slurm.controller import controller_info

    if step == "read_controller":
        report.values["answer"] = asdict(controller_info.read(host, given["with_diffs"]))
    elif step == "read_secrets":
        report.values["shared"] = controller_info.contents(host)
    else:
        from ..module_utils._slurm.controller import config_change, own_files

        outcome = config_change.apply(host, [own_files.Definition(**each) for each in given["definitions"]])
        report.changed, report.warnings, report.values["declined"] = outcome.changed, outcome.warnings, outcome.declined


def _on_node(host: Host, step: str, params: dict[str, Any], report: Report) -> None:
    from ..module_utils._node import converge, site_hold
    from ..module_utils._node.node import NodeRequest

    request, given = NodeRequest.of(params["request"], params["secrets"], params["ecs_settings"]), params["given"]
    if step == "audit":
        from ..module_utils._audit import host_report

        report.values["row"] = host_report.audit(host, request, given).as_result()
        return
    run = Run.of(params["owner"])
    if step == "plan":
        converge.show(host, request, run, report, given["with_diffs"])
    elif step == "apply":
        converge.apply(host, request, run, report)
    elif step == "confirm_idle":
        converge.confirm_idle(host, run, report)
    elif step == "release":
        site_hold.end_site(host, run, report)
    else:
        if step == "refresh":
            site_hold.take_for_site(host, run)
        converge.resume(host, request, run, report, given["role"], {**given, "shared": params["shared"]})


def main() -> None:
    module = ModuleWithSecrets(
        argument_spec={
            "step": {"type": "str", "required": True, "choices": list(STEPS)},
            "owner": {"type": "dict"},
            "request": {"type": "dict", "default": {}},
            "secrets": {"type": "dict", "default": {}, "no_log": True},
            "ecs_settings": {"type": "dict", "default": {}, "no_log": True},
            "shared": {"type": "dict", "default": {}, "no_log": True},
            "given": {"type": "dict", "default": {}},
        },
        supports_check_mode=True,
    )
    host, params = host_of(module), module.arguments
    with reporting(module) as report:
        if module.check_mode and params["step"] not in ONLY_READ:
            raise Refusal(f"The step {params['step']} has no check mode.")
        if params["step"] in ON_CONTROLLER:
            _on_controller(host, params["step"], params["given"], report)
        else:
            _on_node(host, params["step"], params, report)


if __name__ == "__main__":
    main()
