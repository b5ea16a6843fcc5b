"""One look at a host for all the roles of a run, so that any refusal comes before any change."""

from __future__ import annotations

import os
import tempfile
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from .._host import dpkg, record, system
from .._host.apt_index import Index
from .._host.apt_plan import Apt
from .._host.errors import FleetError, Refusal
from .._host.plan import Plan
from .._nvidia import driver_plan, facts
from .._slurm import node_plan as slurm_plan
from . import activity, container_plan, ecs_node, imaged
from .cards import cards_of

ROLES = ("nvidia_driver", "nvidia_container_toolkit", "slurm_node", "ecs_agent")


@dataclass(frozen=True)
class Requests:
    driver: driver_plan.Request | None = None
    containers: container_plan.Request | None = None
    slurm: slurm_plan.Request | None = None
    allow_restart: bool = False
    ecs: ecs_node.Request | None = None

    @classmethod
    def of(cls, params: Mapping[str, Any]) -> Requests:
        driver, containers, slurm, ecs = (params[role] for role in ROLES)
        return cls(
            driver and driver_plan.Request(**driver),
            containers and container_plan.Request(**containers),
            slurm and slurm_plan.Request.of(slurm, params["munge_key"]),
            params["allow_restart"],
            ecs and ecs_node.Request.of(ecs, params["ecs_settings"]),
        )


@dataclass
class NodePlan:
    roles: dict[str, Plan] = field(default_factory=dict)
    refusals: list[str] = field(default_factory=list)
    # An earlier run drained the node, and it works again.
    ends_drain: bool = False

    def attempt(self, role: str, planner: Callable[[], Plan]) -> None:
        try:
            self.roles[role] = planner()
        except FleetError as error:
            self.refusals.append(f"{role}: {error}")

    @property
    def changes(self) -> list[str]:
        planned = [f"{role}: {change}" for role, plan in self.roles.items() for change in plan.changes]
        return planned + ["resume the Slurm node that an earlier run drained"] * self.ends_drain

    def for_tasks(self) -> Mapping[str, Any]:
        return {role: self.roles.get(role, Plan()).for_tasks() for role in ROLES}


def _slurm(request: slurm_plan.Request, apt: Apt, found: facts.Facts, driver: Plan | None, alone: bool) -> Plan:
    cards = cards_of(found)
    if cards is None and alone:
        cause = " ".join(found.problems) or "It has no NVIDIA GPU."
        raise Refusal(f"This host cannot run a GPU job yet. {cause} Run the role nvidia_driver first.")
    plan = slurm_plan.plan(request, apt, cards)
    if driver and "load" in driver.steps and not plan.changes:
        # Minor numbers may differ after a reboot.
        plan.add_step("join", "check the node's registration once the driver answers")
    return plan


def _with_apt(result: NodePlan, requests: Requests, host: system.System, found: facts.Facts | None) -> None:
    driver, containers, slurm = requests.driver, requests.containers, requests.slurm
    with tempfile.TemporaryDirectory(prefix="gpufleet-") as scratch:
        apt = Apt(host, dpkg.installed(host.architecture), Index(Path(scratch)))
        if driver and found:
            result.attempt(ROLES[0], lambda: driver_plan.plan(driver, found, apt, activity.running_work))
        if containers:
            result.attempt(
                ROLES[1], lambda: container_plan.plan(containers, apt, requests.allow_restart, not requests.ecs)
            )
        if slurm and found:
            result.attempt(ROLES[2], lambda: _slurm(slurm, apt, found, result.roles.get(ROLES[0]), alone=not driver))


def _as_imaged(result: NodePlan, requests: Requests, found: facts.Facts) -> None:
    if driver := requests.driver:
        result.attempt(ROLES[0], lambda: imaged.check_driver(driver, found))
    if containers := requests.containers:
        result.attempt(ROLES[1], lambda: imaged.check_toolkit(containers))


def make(requests: Requests) -> NodePlan:
    if os.geteuid() != 0:
        raise Refusal("The roles need root. Set `become: true` on the play.")
    ecs, held, result = requests.ecs, record.load().held_node, NodePlan()
    # An ECS host may run a system on which we install no driver.
    host = None if ecs and not requests.slurm and system.release().get("ID") != "debian" else system.read()
    found = facts.read() if requests.driver or requests.slurm or ecs else None
    if host:
        _with_apt(result, requests, host, found)
    elif found:
        _as_imaged(result, requests, found)
    if ecs and found and not result.refusals:
        driver, containers = (result.roles.get(role, Plan()) for role in ROLES[:2])
        coming = [*container_plan.programs_of(containers), *[ecs_node.DRIVER] * ("load" in driver.steps)]
        result.attempt(ROLES[3], lambda: ecs_node.plan(ecs, found, coming))
    result.ends_drain = bool(held and found and found.answers)
    if not requests.allow_restart and any(plan.reloads_systemd for plan in result.roles.values()):
        try:
            activity.guard_daemon_reload()
        except FleetError as error:
            result.refusals.append(str(error))
    return result
