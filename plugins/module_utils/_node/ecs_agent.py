"""The component ecs_agent: the agent, its settings and GPU sharing."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from .._ecs import agent, package
from .._host import system
from .._host.errors import Refusal
from .._host.host import Host
from .._host.plan import FileChange, Plan, Step
from .._host.report import Report
from . import ecs_apply, ecs_changes, nvidia_container_toolkit, nvidia_driver
from .ecs_changes import AgentChanges, EcsAgentRequest
from .node import Node


@dataclass(frozen=True)
class SetUpAgent(Step):
    request: EcsAgentRequest

    def run(self, host: Host, report: Report) -> None:
        ecs_apply.apply(host, self.request, report)


def _describe(result: Plan, changes: AgentChanges) -> None:
    docker_files = changes.docker_flags, changes.runtime and changes.runtime.diff
    for change in (*(edit.diff for edit in changes.edits), *docker_files):
        if isinstance(change, FileChange):
            result.show(change)
    for change in changes.filter_changes:
        result.add(f"{'write' if change.after else 'remove'} {change.path}")
        result.reloads_systemd = True
    if changes.restart_docker:
        result.add("restart Docker, whose flags change", disturbs=True)
    if changes.mps is not None:
        result.add(f"{'start' if changes.mps else 'stop'} the MPS daemon", disturbs=not changes.mps)
    if changes.reregister:
        result.add(f"leave the registration in {changes.agent.cluster}, and register anew", disturbs=True)
    if changes.start:
        result.add(f"start the ECS agent anew, since {changes.start}; tasks run on")


def plan(options: Mapping[str, Any], node: Node) -> Plan:
    host, request, result = node.host, EcsAgentRequest.of(options), Plan()
    if node.builds_image():
        raise Refusal("ecs_agent would register the builder, so leave it out of an image. Use ecs_user_data at boot.")
    if node.refusals:
        # What it would lack is unknown while an earlier role refuses.
        return result
    release = system.release(host)
    is_installed = agent.find(host).is_installed(host) and not package.is_unfinished(host)
    planned = nvidia_container_toolkit.programs_of(node.plans.get("nvidia_container_toolkit", result))
    if nvidia_driver.planned(node).loads:
        planned.append(ecs_changes.DRIVER)
    if not is_installed and release.get("ID") == "amzn":
        # Amazon Linux's package brings Docker with it.
        planned.append("dockerd")
    changes = ecs_changes.decide(host, request, node.facts, planned)
    result.warnings += changes.warnings
    if not is_installed:
        package.downloads(host, request.source, release)
        result.add(f"install ECS agent {request.source.version}, once its signature is checked")
        result.reloads_systemd = True
    _describe(result, changes)
    if result.changes:
        result.steps.append(SetUpAgent(request))
    return result
