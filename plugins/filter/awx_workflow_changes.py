# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later

from __future__ import annotations

DOCUMENTATION = r"""
name: awx_workflow_changes
short_description: Compare the nodes of an AWX workflow with those that it should have
version_added: 1.3.0
description:
  - Private to the role C(awx_config).
  - A node that differs in any way is deleted and made again. The texts and the timeout of an approval are not compared,
    since AWX denies a waiting approval when its node is deleted.
author: gpufleet (@gpufleet)
positional: wanted, template_names
options:
  _input:
    description: The workflow's nodes, as AWX's API lists them.
    type: list
    elements: dict
    required: true
  wanted:
    description: Nodes with C(id), C(template) or C(approval), C(answers), C(success), C(failure) and C(always).
    type: list
    elements: dict
    required: true
  template_names:
    description: The name in AWX of each C(template).
    type: dict
    required: true
"""

EXAMPLES = r"""
- name: Show what a workflow with no nodes lacks
  ansible.builtin.debug:
    msg: "{{ [] | gpufleet.cluster.awx_workflow_changes([{'id': 'first', 'template': 'audit'}], {'audit': 'Audit'}) }}"
"""

RETURN = r"""
_value:
  description: Identifiers of nodes. All three lists are empty if the workflow is as it should be.
  type: dict
  contains:
    delete: {description: The nodes that are surplus or differ., type: list, elements: str}
    create: {description: The nodes that are missing after that., type: list, elements: str}
    complete: {description: The nodes that then need their template or a link., type: list, elements: str}
"""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

Node = Mapping[str, Any]
LINKS = ("success", "failure", "always")


def _matches(stored: Node, wanted: Node, identifiers: Mapping[int, str], template_names: Mapping[str, str]) -> bool:
    template = stored["summary_fields"].get("unified_job_template", {})
    if "approval" in wanted:
        same_job = template.get("unified_job_type") == "workflow_approval"
    else:
        name = template_names[wanted["template"]]
        same_job = template.get("unified_job_type") == "job" and template.get("name") == name
    same_links = all(
        {identifiers.get(child) for child in stored[f"{link}_nodes"]} == set(wanted.get(link, ())) for link in LINKS
    )
    return bool(same_job and same_links and stored["extra_data"] == wanted.get("answers", {}))


def awx_workflow_changes(
    stored: Sequence[Node], wanted: Sequence[Node], template_names: Mapping[str, str]
) -> dict[str, list[str]]:
    identifiers = {node["id"]: node["identifier"] for node in stored}
    wanted_by_id = {node["id"]: node for node in wanted}
    kept = {
        node["identifier"]
        for node in stored
        if node["identifier"] in wanted_by_id
        and _matches(node, wanted_by_id[node["identifier"]], identifiers, template_names)
    }
    return {
        "delete": [identifier for identifier in identifiers.values() if identifier not in kept],
        "create": [node["id"] for node in wanted if node["id"] not in kept],
        "complete": [
            node["id"]
            for node in wanted
            if not kept.issuperset([node["id"], *(child for link in LINKS for child in node.get(link, ()))])
        ],
    }


class FilterModule:
    def filters(self) -> dict[str, Callable[..., dict[str, list[str]]]]:
        return {"awx_workflow_changes": awx_workflow_changes}
