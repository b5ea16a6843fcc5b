"""One look at a host for all the roles of a run, so that any refusal comes before any change."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

from .._health_agent import install as health_install
from .._host import record, system
from .._host.errors import FleetError, Refusal
from .._host.host import Host
from .._host.plan import Plan
from .._nvidia.driver import driver_plan, driver_removal, driver_request
from .._nvidia.gpu import facts, ignore_list
from .._nvidia.gpu.ignore_list import VARIABLE, IgnoreList
from .._operations.upgrade import state as upgrade_state
from .._packages import package_manager
from .._packages.packages import Packages
from .._slurm.node import node_plan as slurm_plan
from .._slurm.node import site_drain
from . import container_plan, ecs_node, ignored_gpus, preinstalled, workload
from .cards import cards_of, expected_cards

ROLES = ("nvidia_driver", "nvidia_container_toolkit", "slurm_node", "ecs_agent", "gpu_health")


@dataclass(frozen=True)
class Requests:
    driver: driver_request.DriverRequest | None = None
    containers: container_plan.ToolkitRequest | None = None
    slurm: slurm_plan.SlurmNodeRequest | None = None
    allow_restart: bool = False
    ecs: ecs_node.EcsAgentRequest | None = None
    names_gpus: bool = False
    health: health_install.HealthRequest | None = None
    ignoring: IgnoreList = field(default_factory=IgnoreList)

    @classmethod
    def of(cls, host: Host, params: Mapping[str, Any]) -> Requests:
        driver, containers, slurm, ecs, health = (params[role] for role in ROLES)
        gpus = driver_request.named_gpus(params["gpus"])
        return cls(
            driver and driver_request.DriverRequest(**driver, gpus=gpus),
            containers and container_plan.ToolkitRequest(**containers),
            slurm and slurm_plan.SlurmNodeRequest.of(slurm, params["munge_key"]),
            params["allow_restart"],
            ecs and ecs_node.EcsAgentRequest.of(ecs, params["ecs_settings"]),
            bool(gpus),
            health and health_install.HealthRequest.of(health),
            ignore_list.stated(host, params.get("ignored_gpus")),
        )

    def builds_image(self, found: facts.Facts) -> bool:
        return self.names_gpus and not found.own_devices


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

    def for_tasks(self, host: Host) -> Mapping[str, Any]:
        return {role: self.roles.get(role, Plan()).for_tasks(host) for role in (VARIABLE, *ROLES)}


def _slurm(
    request: slurm_plan.SlurmNodeRequest, packages: Packages, found: facts.Facts, driver: Plan | None, alone: bool
) -> Plan:
    # After a reboot, module options may hide an ignored card.
    cards = cards_of(found, before_reboot=bool(driver and {"load", "may_reboot"} <= set(driver.steps)))
    if cards is None and alone:
        cause = " ".join(found.problems) or "It has no NVIDIA GPU."
        raise Refusal(f"This host cannot run a GPU job yet. {cause} Run the role nvidia_driver first.")
    plan = slurm_plan.plan(request, packages, cards, expected_cards(found))
    plan.warnings += ignored_gpus.cuda_number_warnings(found)
    if driver and "load" in driver.steps and not plan.changes:
        # Minor numbers may differ after a reboot.
        plan.add_step("join", "check the node's registration once the driver answers")
    return plan


def _with_packages(result: NodePlan, requests: Requests, packages: Packages, found: facts.Facts | None) -> None:
    driver, containers, slurm = requests.driver, requests.containers, requests.slurm
    if driver and found:
        planner = driver_removal.plan if driver.state == "absent" else driver_plan.plan
        result.attempt(
            ROLES[0], lambda: planner(driver, found, packages, partial(workload.running_work, packages.host))
        )
        result.refusals = [ignored_gpus.with_way_out(refusal, found) for refusal in result.refusals]
    if containers:
        result.attempt(
            ROLES[1], lambda: container_plan.plan(containers, packages, requests.allow_restart, not requests.ecs)
        )
    if slurm and found and requests.builds_image(found):
        result.attempt(ROLES[2], lambda: slurm_plan.plan_image(packages))
    elif slurm and found:
        result.attempt(ROLES[2], lambda: _slurm(slurm, packages, found, result.roles.get(ROLES[0]), alone=not driver))


def _check_purpose(host: Host, requests: Requests, found: facts.Facts) -> None:
    if requests.driver and requests.driver.state == "absent" and (requests.slurm or requests.ecs):
        raise Refusal("A Slurm or ECS node needs its driver. To remove it, run the role nvidia_driver on its own.")
    if not requests.builds_image(found):
        return
    if requests.ecs:
        raise Refusal("ecs_agent would register the builder, so leave it out of an image. Use ecs_user_data at boot.")
    if site_drain.slurmd_runs(host):
        raise Refusal("slurmd runs here, so this is no image builder, yet the PCI bus shows no NVIDIA GPU.")


def _system(host: Host, requests: Requests) -> system.System | None:
    try:
        return system.read(host)
    except system.Unsupported:
        # An ECS host may run any system that brings its driver.
        if requests.ecs and not requests.slurm:
            return None
        raise


def _as_imaged(host: Host, result: NodePlan, requests: Requests, found: facts.Facts) -> None:
    if driver := requests.driver:
        result.attempt(ROLES[0], lambda: preinstalled.check_driver(host, driver, found))
    if containers := requests.containers:
        result.attempt(ROLES[1], lambda: preinstalled.check_toolkit(host, containers))


def check_start(host: Host) -> None:
    if not host.is_root:
        raise Refusal("The roles need root. Set `become: true` on the play.")
    upgrade_state.refuse_while_unfinished(host)


def make(host: Host, requests: Requests, seen: facts.Facts | None = None) -> NodePlan:
    check_start(host)
    ecs, held, result = requests.ecs, record.load(host).held_node, NodePlan()
    # The health check alone needs no package, and so runs on any system.
    this_system = _system(host, requests) if requests.driver or requests.containers or requests.slurm or ecs else None
    needs_facts = requests.driver or requests.slurm or ecs or requests.ignoring
    found = (seen or facts.read(host, ignoring=requests.ignoring)) if needs_facts else None
    health_config = requests.health.config if requests.health else None
    result.roles[VARIABLE] = ignored_gpus.plan(host, requests.ignoring, found, health_config)
    if found:
        _check_purpose(host, requests, found)
    if this_system:
        with package_manager.planning(host, this_system) as packages:
            _with_packages(result, requests, packages, found)
    elif found:
        _as_imaged(host, result, requests, found)
    if ecs and found and not result.refusals:
        driver, containers = (result.roles.get(role, Plan()) for role in ROLES[:2])
        coming = [*container_plan.programs_of(containers), *[ecs_node.DRIVER] * ("load" in driver.steps)]
        result.attempt(ROLES[3], lambda: ecs_node.plan(host, ecs, found, coming))
    if health := requests.health:
        # Without a driver there is nothing to watch.
        removes_driver = requests.driver and requests.driver.state == "absent"
        result.attempt(
            ROLES[4], lambda: health_install.plan(host, replace(health, present=False) if removes_driver else health)
        )
    result.ends_drain = bool(held and found and found.answers)
    if not requests.allow_restart and any(plan.reloads_systemd for plan in result.roles.values()):
        try:
            workload.guard_daemon_reload(host)
        except FleetError as error:
            result.refusals.append(str(error))
    return result
