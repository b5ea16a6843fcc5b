"""Applies a plan to the host, for `site` and for an operation on an empty node alike."""

from __future__ import annotations

import time
from collections.abc import Callable

from .._host import system
from .._host.errors import FleetError, Refusal
from .._host.host import Host
from .._host.plan import Plan, Transaction
from .._host.report import Report
from .._nvidia.driver import dkms
from .._packages import package_manager
from .._packages.dnf import versionlock
from . import workload


def drain_or_refuse(host: Host, reason: str) -> None:
    if work := workload.drain_if_idle(host, reason):
        raise Refusal(
            f"Work has started here since the plan, which rules out {reason}: {', '.join(work)}. "
            "It was not disturbed. Run again when the host is idle, or use upgrade_driver, which waits for jobs."
        )


def _write_files(host: Host, plan: Plan) -> None:
    for path, text in plan.files.items():
        if host.read_bytes(path) != text.encode():
            host.replace(path, text.encode())
    for path in plan.removed_files:
        host.remove(path)
    for label, block in plan.locks.items():
        path = versionlock.path(host)
        locks = host.read(path) or ""
        if versionlock.block_of(locks, label) != block:
            host.replace(path, versionlock.with_block(locks, label, block).encode())


def _from_repositories(host: Host, transaction: Transaction) -> None:
    package_manager.carry_out(host, system.read(host), transaction)


def apply(
    host: Host, plan: Plan, report: Report, install: Callable[[Host, Transaction], None] = _from_repositories
) -> None:
    """A step that needs Ansible's help raises Pause, and the steps after it are left."""
    if plan.drain_reason:
        drain_or_refuse(host, plan.drain_reason)
    only_reads = plan.steps and all(step.only_reads for step in plan.steps)
    report.changed |= bool(plan.changes) and not only_reads
    for step in plan.first_steps:
        step.run(host, report)
    _write_files(host, plan)
    if plan.packages:
        started = time.time()
        try:
            install(host, plan.packages)
        except FleetError as error:
            raise FleetError(f"{error}{dkms.build_errors(host, since=started)}") from error
    for step in plan.steps:
        step.run(host, report)
