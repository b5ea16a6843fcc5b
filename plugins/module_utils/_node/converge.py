"""One host's part in `site`: its plan, and applying that under the host's hold."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any

from .._host import node_holds, record
from .._host.errors import FleetError, Refusal
from .._host.host import Host
from .._host.ownership import Held, Lost, Run
from .._host.plan import Need, Pause, Plan
from .._host.report import Report
from . import components, executor, planner, site_hold, workload
from .node import Node, NodeRequest
from .planner import NodePlan


def _plan(host: Host, request: NodeRequest) -> NodePlan:
    try:
        with host.snapshot():
            return planner.make(host, request)
    except FleetError as error:
        return NodePlan(refusals=[str(error)])


def _accepted(plan: NodePlan, ending: str = "Nothing was changed.") -> NodePlan:
    if plan.refusals:
        raise Refusal("\n".join([*plan.refusals, ending]))
    return plan


def show(host: Host, request: NodeRequest, run: Run, report: Report, with_diffs: bool) -> None:
    """Only plans. Another run's hold on a host that needs nothing is just reported."""
    planner.check_start(host)
    other = None
    try:
        node_holds.check(host, run)
    except Held as held:
        # A host in the middle of a change would give a wrong plan, and nvidia-smi could hinder the change.
        if held.work or record.load(host).held_node:
            raise
        other = held
    plan = _plan(host, request)
    if other and (plan.has_work or plan.refusals):
        raise other
    if other:
        report.values["held"] = other.as_dict()
    elif run.takes_over and not report.check_mode and (plan.refusals or not plan.has_work):
        # Nothing else will clear the dead run's hold away.
        node_holds.take(host, run)
        node_holds.release(host, run)
    report.values.update(roles=_accepted(plan).for_report(with_diffs), has_work=plan.has_work)
    report.changed = report.check_mode and plan.has_work
    for each in plan.roles.values():
        report.values.update(each.for_tasks())


def _apply_all(host: Host, plans: Mapping[str, Plan], report: Report) -> None:
    for role, plan in plans.items():
        if plan.changes or plan.steps:
            report.values["role"] = role
            executor.apply(host, plan, report)


def _while_held(host: Host, run: Run, report: Report, work: Callable[[], None]) -> None:
    """Gives the host back afterwards, unless the work has only paused."""
    try:
        with node_holds.site_step(host, run):
            work()
    except Pause as pause:
        report.values.update(waits_for=pause.need.value, values=pause.values, run=run.id)
        return
    except Lost:
        raise
    except Exception:
        try:
            site_hold.end_site(host, run, report)
        except FleetError as second:
            report.warnings.append(str(second))
        raise
    site_hold.end_site(host, run, report)


def apply(host: Host, request: NodeRequest, run: Run, report: Report) -> None:
    """It plans again, since with few forks a host's turn can come hours after its plan was shown."""
    planner.check_start(host)
    site_hold.take_for_site(host, run)
    _while_held(host, run, report, lambda: _apply_all(host, _accepted(_plan(host, request)).roles, report))


def confirm_idle(host: Host, run: Run, report: Report) -> None:
    """A reboot waits for the other hosts' plans to be applied, and a drain keeps only Slurm's jobs away meanwhile."""

    def work() -> None:
        executor.drain_or_refuse(host, workload.REBOOT_REASON)
        raise Pause(Need.REBOOT, {})

    _while_held(host, run, report, work)


def resume(host: Host, request: NodeRequest, run: Run, report: Report, role: str, values: Mapping[str, Any]) -> None:
    """Finishes the role that paused, and then plans and applies those after it."""

    def work() -> None:
        rest = components.planner(role).resume(request.options[role], Node(host, request), values)
        _apply_all(host, {role: rest}, report)
        if later := request.chosen[request.chosen.index(role) + 1 :]:
            plan = _accepted(_plan(host, replace(request, chosen=later)), f"The roles up to {role} were applied.")
            _apply_all(host, plan.roles, report)

    _while_held(host, run, report, work)
