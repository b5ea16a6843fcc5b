"""Says in words what a capacity playbook does to a cluster. `be` is "would be", "will be" or "was"."""

from __future__ import annotations

from collections.abc import Iterator

from . import attach, fleet
from .config import BLOCK, DEFAULT_COUNTS, SPOT, Config, Resource
from .update_plan import Method, UpdatePlan


def _capacity(config: Config, resource: Resource) -> str:
    count = config.get(*resource.path, "MaxCount") or DEFAULT_COUNTS["MaxCount"]
    instances = f"{count} x {' or '.join(config.instance_types(resource)) or resource.name}"
    if resource.capacity_type != BLOCK:
        return f"at most {instances} {'on spot' if resource.capacity_type == SPOT else 'on demand'}"
    block = "new block" if resource.reservation_id == attach.UNBOUGHT else f"block {resource.reservation_id}"
    return f"{instances} on the {block}"


def of_queues(live: Config, wanted: Config, block_id: str | None, be: str) -> Iterator[str]:
    """The queues whose instances change, and those that have the block."""
    for queue in {**live.queues(), **wanted.queues()}:
        old, new = (" and ".join(_capacity(side, each) for each in side.resources(queue)) for side in (live, wanted))
        if not old:
            yield f"The queue {queue} {be} added, with {new}."
        elif not new:
            yield f"The queue {queue} {be} removed, with its {old}."
        elif old != new:
            yield f"The queue {queue} {be} changed from {old} to {new}."
        elif block_id and any(each.reservation_id == block_id for each in wanted.resources(queue)):
            yield f"The queue {queue} has {new} already."


def of_fleet(plan: UpdatePlan, status: str, has_pending_start: bool, be: str) -> str:
    if fleet.STOP.includes(status) and has_pending_start:
        return f"The compute fleet, which an unfinished run had stopped, {be} started again."
    if fleet.STOP.includes(status):
        return f"The compute fleet is {status}. This change does not start it."
    if plan.method is Method.FLEET_STOP:
        return f"The WHOLE compute fleet {be} stopped, and started again after the update. The cause is {plan.reason}."
    return f"The compute fleet is {status}. This change does not stop it."
