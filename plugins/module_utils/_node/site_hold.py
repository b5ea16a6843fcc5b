"""What each playbook asks of the holds on a host."""

from __future__ import annotations

from .._host import node_holds, systemd
from .._host.errors import FleetError
from .._host.host import Host
from .._host.node_holds import Subject
from .._host.ownership import Held, Lost, Run
from .._host.report import Report
from .._slurm.client import drains
from .._slurm.node import site_drain
from . import workload


def _require_drain_in_place(host: Host, run: Run) -> None:
    """While drain_nodes has yet to drain the node, a drain of `site` could overwrite its own, and then end."""
    try:
        node_holds.check(host, run, Subject.DRAIN)
    except Held:
        if (node := site_drain.this_node(host)) and (not node.has_drain or drains.owns(node, drains.BY_ROLE)):
            raise


def take_for_site(host: Host, run: Run) -> None:
    # In this order, and drain_nodes in the other, so that at least one of the two sees the other.
    node_holds.take(host, run)
    try:
        _require_drain_in_place(host, run)
    except Held:
        node_holds.release(host, run)
        raise


def end_site(host: Host, run: Run, report: Report) -> None:
    """It is called after a failure too, so it gives back only what is this run's and known to be over."""
    if not (found := node_holds.find(host)) or found.run.id != run.id:
        raise Lost(Subject.NODE.title(host), found)
    if work := node_holds.own_work(host) or ("a reboot" if systemd.shutting_down(host) else ""):
        raise FleetError(f"The host stays held, and a drain stays, since work is under way: {work}. Run again.")
    try:
        with node_holds.site_step(host, run):
            workload.reopen_host(host, report)
    finally:
        node_holds.release(host, run)


def take_for_resume(host: Host, run: Run, lease: float, overrides_drain: bool, check_mode: bool) -> None:
    node_holds.check(host, run)
    try:
        node_holds.check(host, run, Subject.DRAIN)
    except Held:
        if not overrides_drain and workload.jobs_and_containers(host, site_drain.this_node(host)):
            raise
    if not check_mode:
        node_holds.take(host, run, lease=lease)
        host.remove(Subject.DRAIN.path)


def take_for_drain(host: Host, run: Run, lease: float, check_mode: bool) -> None:
    (node_holds.check if check_mode else node_holds.take)(host, run, Subject.DRAIN, lease)


def contender(host: Host, run: Run) -> str:
    """Names a run, living or not, that may still be changing the host."""
    try:
        node_holds.check(host, run)
    except Held as held:
        return held.cause
    return ""
