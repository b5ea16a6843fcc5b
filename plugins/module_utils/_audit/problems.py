"""From a host's health, plan and state to its problems. Nothing here touches the host."""

from __future__ import annotations

from collections.abc import Iterator

from .._host.plan import Topic
from .._node.planner import NodePlan
from .._nvidia.health.findings import ERROR, Health
from .row import MAX_MESSAGE, Problem, Row, Status
from .scheduler import ECS, IN_SERVICE, SLURM

RUN_SITE = "Run site. With --check --diff it shows each change first."


def of_health(health: Health) -> Iterator[Problem]:
    for each in health.findings:
        yield Problem(
            Status.UNHEALTHY if each.severity == ERROR else Status.WARNING,
            each.check,
            each.message,
            each.advice,
            each.gpu,
        )


def of_state(row: Row) -> Iterator[Problem]:
    if row.pending_reboot:
        advice = "Drain the host, and reboot it."
        yield Problem(Status.WARNING, "pending_reboot", f"A reboot is due: {row.pending_reboot}.", advice)
    if row.scheduler and row.scheduler_state not in IN_SERVICE:
        title, advice = "The ECS agent", "See `systemctl status ecs` and the logs in /var/log/ecs."
        if row.scheduler == SLURM:
            title, advice = "The Slurm node", "See `scontrol show node`. Resume the node once the cause is gone."
        reason = f": {row.scheduler_reason}" if row.scheduler_reason else "."
        yield Problem(Status.WARNING, "scheduler", f"{title} is {row.scheduler_state}{reason}"[:MAX_MESSAGE], advice)


def of_self_drain(row: Row, reason: str | None) -> Iterator[Problem]:
    """Slurm shows a drain's reason itself, and ECS has no place for one."""
    if reason and row.scheduler == ECS:
        advice = "Once it is repaired, run resume_nodes, or set it ACTIVE."
        yield Problem(Status.WARNING, "self_drain", f"The health check drained the instance: {reason}", advice)


def of_plan(plan: NodePlan, row: Row) -> Iterator[Problem]:
    # `of_state` reports these.
    states = {Topic.PENDING_REBOOT: row.pending_reboot, Topic.SLURM_STATE: row.scheduler == SLURM}
    reported = [topic for topic, applies in states.items() if applies]
    for refusal in plan.refusals:
        yield Problem(Status.DRIFT, "refusal", f"site would refuse. {refusal}"[:MAX_MESSAGE])
    for role, planned in plan.roles.items():
        if planned.changes:
            yield Problem(Status.DRIFT, role, f"{role} would {'; '.join(planned.texts)}."[:MAX_MESSAGE], RUN_SITE)
        for warning in planned.warnings:
            if planned.topics.get(warning) not in reported:
                yield Problem(Status.WARNING, role, warning[:MAX_MESSAGE])
    if plan.ends_drain:
        yield Problem(Status.DRIFT, "unfinished_run", "An earlier run of site left the Slurm node drained.", RUN_SITE)
