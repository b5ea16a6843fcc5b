#!/usr/bin/python
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later

from __future__ import annotations

DOCUMENTATION = r"""
module: pcluster_capacity_change
short_description: Private. Plan or make the change to a cluster for the role pcluster_capacity
version_added: 1.1.0
description:
  - Private to this collection, and free to change. Its options are the role's variables.
  - The call that only plans takes the hold on the cluster, and the others renew it.
author: gpufleet (@gpufleet)
extends_documentation_fragment:
  - gpufleet.cluster.aws
  - gpufleet.cluster.owner
options:
  step:
    description:
      - V(change) plans, or with O(emptied) updates. V(finish) restores the fleet and the C(QueueUpdateStrategy).
      - V(renew) renews the hold for a next task that may take O(wait_timeout) seconds, and V(release) gives it up.
      - V(await_stable) waits until the stack and the fleet are stable, and the replaced nodes are gone.
    type: str
    choices: [change, finish, renew, await_stable, release]
    default: change
  block_answers: {description: Merged over O(block)., type: dict, default: {}}
  layout: {description: The queues and their settings., type: dict, default: {}}
  emptied: {description: The queues that are closed and have no job., type: list, elements: str}
  emptied_nodes: {description: The same for single nodes., type: list, elements: str, default: []}
  finish_later: {description: Leave the restoring for V(finish)., type: bool, default: false}
  finished: {description: For V(release). The blocks are guarded and nothing is closed., type: bool, default: false}
  patience: {description: Seconds for which the action plugin waits for a dead run's hold., type: int}
  cluster_name: {description: See the role., type: str, required: true}
  release_to: {description: See the role., type: str, choices: [block, ondemand, spot, inactive, removed]}
  next_block: {description: See the role., type: str}
  release_instance_type: {description: See the role., type: str}
  block: {description: See the role., type: dict, default: {}}
  config_file: {description: See the role., type: path}
  allow_repoint: {description: See the role., type: bool, default: false}
  allow_fleet_stop: {description: See the role., type: bool, default: false}
  allow_terminate: {description: See the role., type: bool, default: false}
  manage_slurm: {description: See the role., type: bool, default: true}
  wait_timeout: {description: See the role., type: int, default: 3600}
  executable: {description: See the role., type: path, default: pcluster}
  suppress_validators: {description: See the role., type: list, elements: str, default: []}
"""

EXAMPLES = r"""
- name: Use the role instead
  ansible.builtin.include_role:
    name: gpufleet.cluster.pcluster_capacity
"""

from contextlib import AbstractContextManager
from typing import Any

from ansible.module_utils.common.arg_spec import ArgumentSpecValidator

from ..module_utils._aws import session
from ..module_utils._capacity import block
from ..module_utils._host.errors import Refusal
from ..module_utils._host.module import request_of, running
from ..module_utils._host.ownership import LEASE_SECONDS, Run
from ..module_utils._host.report import Report
from ..module_utils._pcluster import attach, capacity_change, config, hold, release_block, stack, use_block

STEPS = ["change", "finish", "renew", "await_stable", "release"]
LAYOUT = {
    "queues": {"type": "raw"},
    "like_queue": {"type": "str"},
    "subnet_id": {"type": "str"},
    "efa": {"type": "bool"},
    "custom_ami": {"type": "str"},
    "gpu_health_checks": {"type": "bool"},
    "default_time": {"type": "raw"},
}
ARGUMENTS = {
    **session.ARGUMENTS,
    "owner": {"type": "dict"},
    "step": {"type": "str", "choices": STEPS, "default": "change"},
    "cluster_name": {"type": "str", "required": True},
    "release_to": {"type": "str", "choices": ["block", "ondemand", "spot", "inactive", "removed"]},
    "next_block": {"type": "str"},
    "release_instance_type": {"type": "str"},
    "block": {"type": "dict", "default": {}},
    "block_answers": {"type": "dict", "default": {}},
    "layout": {"type": "dict", "default": {}},
    "emptied": {"type": "list", "elements": "str"},
    "emptied_nodes": {"type": "list", "elements": "str", "default": []},
    "finish_later": {"type": "bool", "default": False},
    "finished": {"type": "bool", "default": False},
    "config_file": {"type": "path"},
    "executable": {"type": "path", "default": "pcluster"},
    "suppress_validators": {"type": "list", "elements": "str", "default": []},
    "allow_fleet_stop": {"type": "bool", "default": False},
    "allow_terminate": {"type": "bool", "default": False},
    "allow_repoint": {"type": "bool", "default": False},
    "manage_slurm": {"type": "bool", "default": True},
    "patience": {"type": "int"},
    "wait_timeout": {"type": "int", "default": 3600},
}


def _validated(spec: dict[str, Any], given: dict[str, Any], what: str) -> dict[str, Any]:
    """A survey sends an unanswered question as empty text."""
    result = ArgumentSpecValidator(spec).validate(
        {key: value for key, value in given.items() if value not in (None, "")}
    )
    if result.error_messages:
        raise Refusal(f"In {what}: {' '.join(result.error_messages)}")
    return dict(result.validated_parameters)


def _holding(aws: session.Aws, params: dict[str, Any], report: Report) -> AbstractContextManager[hold.ClusterHold]:
    name, is_first = params["cluster_name"], params["emptied"] is None and params["step"] == "change"
    stack.existing(aws, name)
    if not params["owner"]:
        return hold.for_module(aws, name, "pcluster_capacity_change", params["wait_timeout"], report)
    return hold.for_task(aws, name, Run.of(params["owner"]), is_first, report)


def _change(params: dict[str, Any], request: capacity_change.CapacityChangeRequest, report: Report) -> None:
    asked = block.overridden(params["block"], params["block_answers"])
    options = report.values["block"] = _validated(block.ARGUMENTS, asked, "pcluster_capacity_block")
    layout = attach.Layout.of(_validated(LAYOUT, params["layout"], "the variables of pcluster_capacity"))
    purchase = None if params["release_to"] else block.BlockRequest.of(options)
    file = config.load(params["config_file"]) if params["config_file"] else None
    with _holding(session.Aws(params, file.get("Region") if file else None), params, report) as held:
        change = capacity_change.Change(held, request, file, report)
        if purchase:
            use_block.run(change, purchase, layout)
        else:
            kind = release_block.ReleaseTo(params["release_to"])
            to = release_block.Destination(kind, params["next_block"], params["release_instance_type"])
            release_block.run(change, options, layout, to)


def _on_hold(params: dict[str, Any], report: Report) -> None:
    held = hold.ClusterHold(session.Aws(params), params["cluster_name"], Run.of(params["owner"]))
    if params["step"] == "renew":
        held.renew(LEASE_SECONDS + params["wait_timeout"])
    elif params["step"] == "release":
        held.release(report, **({"leaving": None, "unguarded": ()} if params["finished"] else {}))
    else:
        report.values["guards"] = capacity_change.await_stable(held, params["wait_timeout"])


def main() -> None:
    needs_owner = [("step", step, ["owner"]) for step in ("renew", "await_stable", "release")]
    with running(ARGUMENTS, required_if=needs_owner) as (params, report):
        request = request_of(capacity_change.CapacityChangeRequest, params)
        if params["step"] == "change":
            _change(params, request, report)
        elif params["step"] == "finish":
            with _holding(session.Aws(params), params, report) as held:
                capacity_change.finish(held, request, report)
        elif not report.check_mode:
            _on_hold(params, report)


if __name__ == "__main__":
    main()
