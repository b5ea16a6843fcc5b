#!/usr/bin/python
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later

from __future__ import annotations

DOCUMENTATION = r"""
module: eci_workload_plan
short_description: Private. Decide what the role eci_workload applies
version_added: 1.2.0
description:
  - Private to this collection, and free to change. It asks no cluster.
  - Without O(answers) it says what to ask the cluster. With them it gives the plan, or fails with every refusal.
author: gpufleet (@gpufleet)
options:
  definitions:
    description: From M(gpufleet.cluster.eci_manifest); the second time, C(objects).
    type: list
    elements: dict
  secrets_from:
    description: Gives the Secrets of this file or folder as C(objects). Use it only with C(no_log).
    type: path
  dest:
    description: A folder within O(secrets_from) that is not read.
    type: path
  namespace:
    description: For objects that name none. Unset, it is V(default).
    type: str
  resubmit:
    description: Whether an object with only C(generateName) gets a new name each time.
    type: bool
    default: false
  answers:
    description: What a dry run said to each of C(dry_run).
    type: list
    elements: dict
  live:
    description: Those of C(look_up) that exist.
    type: list
    elements: dict
    default: []
  allow_replace:
    description: Whether an object may be deleted and made again.
    type: bool
    default: false
"""

EXAMPLES = r"""
- name: Name and order the objects
  gpufleet.cluster.eci_workload_plan:
    definitions: "{{ pinned['definitions'] }}"
  register: prepared
"""

from dataclasses import asdict

from ..module_utils._eci import apply_plan, manifests, objects
from ..module_utils._host.module import running

ARGUMENTS = {
    "definitions": {"type": "list", "elements": "dict"},
    "secrets_from": {"type": "path"},
    "dest": {"type": "path"},
    "namespace": {"type": "str"},
    "resubmit": {"type": "bool", "default": False},
    "answers": {"type": "list", "elements": "dict"},
    "live": {"type": "list", "elements": "dict", "default": []},
    "allow_replace": {"type": "bool", "default": False},
}


def main() -> None:
    with running(ARGUMENTS, required_one_of=[("definitions", "secrets_from")]) as (params, report):
        definitions, namespace = params["definitions"], params["namespace"]
        if params["secrets_from"]:
            files = manifests.read(params["secrets_from"], params["dest"])
            secrets = [entry.data for file in files for entry in file.entries() if entry.is_object and entry.is_secret]
            report.values["objects"] = objects.prepared(secrets, namespace or "default", resubmit=False)
        elif params["answers"] is None:
            ready = objects.prepared(definitions, namespace or "default", params["resubmit"])
            report.warnings += objects.elsewhere(ready, namespace) if namespace else []
            report.values.update(
                objects=ready, look_up=apply_plan.to_look_up(ready), dry_run=apply_plan.to_dry_run(ready)
            )
        else:
            plan = apply_plan.DryRun(definitions, params["answers"], params["live"]).plan(params["allow_replace"])
            report.changed = report.check_mode and bool(plan.prerequisites or plan.apply)
            summary = [f"{each['object']}: {each['action']}" for each in plan.actions]
            report.values.update(plan=asdict(plan), summary=summary)


if __name__ == "__main__":
    main()
