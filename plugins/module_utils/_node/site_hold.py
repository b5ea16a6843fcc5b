"""What each playbook asks of the holds on a host."""

from __future__ import annotations

from .._host import node_holds, record, systemd
from .._host.errors import FleetError
from .._host.node_holds import Subject
from .._host.ownership import Held, Lost, Run
from .._host.report import Report
from .._slurm.client import drains
from .._slurm.node import site_drain
from . import planner, workload


def _require_drain_in_place(run: Run) -> None:
    """While drain_nodes has yet to drain the node, a drain of `site` could overwrite its own, and then end."""
    try:
        node_holds.check(run, Subject.DRAIN)
    except Held:
        if (node := site_drain.this_node()) and (not node.has_drain or drains.owns(node, drains.BY_ROLE)):
            raise


def take_for_site(run: Run) -> None:
    # In this order, and drain_nodes in the other, so that at least one of the two sees the other.
    node_holds.take(run)
    try:
        _require_drain_in_place(run)
    except Held:
        node_holds.release(run)
        raise


def plan_for_site(requests: planner.Requests, run: Run, check_mode: bool) -> tuple[planner.NodePlan, Held | None]:
    """Takes the hold if there is work. Another run's hold on a host that needs nothing is only returned."""
    planner.check_start()
    other = None
    try:
        node_holds.check(run)
    except Held as held:
        # A host in the middle of a change would give a wrong plan, and nvidia-smi could hinder the change.
        if held.work or record.load().held_node:
            raise
        other = held
    plan = planner.make(requests)
    if other and (plan.changes or plan.refusals):
        raise other
    if plan.changes and not (plan.refusals or check_mode):
        take_for_site(run)
    elif run.takes_over and not (other or check_mode):
        node_holds.take(run)
        node_holds.release(run)
    return plan, other


def end_site(run: Run, report: Report) -> None:
    """It is called after a failure too, so it gives back only what is this run's and known to be over."""
    if not (found := node_holds.find()) or found.run.id != run.id:
        raise Lost(Subject.NODE.title, found)
    if work := node_holds.own_work() or ("a reboot" if systemd.shutting_down() else ""):
        raise FleetError(f"The host stays held, and a drain stays, since work is under way: {work}. Run again.")
    try:
        with node_holds.site_step(run):
            workload.reopen_host(report)
    finally:
        node_holds.release(run)


def take_for_resume(run: Run, lease: float, overrides_drain: bool, check_mode: bool) -> None:
    node_holds.check(run)
    try:
        node_holds.check(run, Subject.DRAIN)
    except Held:
        if not overrides_drain and workload.jobs_and_containers(site_drain.this_node()):
            raise
    if not check_mode:
        node_holds.take(run, lease=lease)
        Subject.DRAIN.path.unlink(missing_ok=True)


def take_for_drain(run: Run, lease: float, check_mode: bool) -> None:
    (node_holds.check if check_mode else node_holds.take)(run, Subject.DRAIN, lease)


def contender(run: Run) -> str:
    """Names a run, living or not, that may still be changing the host."""
    try:
        node_holds.check(run)
    except Held as held:
        return held.cause
    return ""
