"""release_capacity_block: finds the queues of a block, and moves them off it."""

from __future__ import annotations

from dataclasses import dataclass
from enum import Enum

from .._aws import instance_types
from .._aws.session import Aws
from .._capacity import names, purchase, reservations
from .._capacity.reservations import Reservation
from .._host.errors import Refusal
from . import attach, block_review, queue_edit, release
from .attach import Layout
from .capacity_change import Change
from .config import QUEUES, Config, Resource


class ReleaseTo(str, Enum):
    BLOCK = "block"
    ONDEMAND = "ondemand"
    SPOT = "spot"
    INACTIVE = "inactive"
    REMOVED = "removed"


@dataclass(frozen=True)
class Destination:
    kind: ReleaseTo
    next_block: str | None
    instance_type: str | None


def _ids(aws: Aws, known: list[Reservation], name: str | None, reservation_id: str | None) -> set[str] | None:
    if reservation_id or not name:
        return {reservations.check_id(reservation_id)} if reservation_id else None
    # The claims remember a block that EC2 has forgotten.
    claimed = {claim.reservation_id for claim in purchase.history(aws, name).of(name) if claim.reservation_id}
    if found := claimed | {block.id for block in known if block.is_block and block.name == name}:
        return found
    alike = "".join(f" One is named {block.name!a}." for block in known if names.look_alike(name, block.name))
    raise Refusal(f"No block is named {name} in {aws.region}.{alike} Give its reservation_id, or name its queues.")


def _next_block(known: list[Reservation], text: str | None) -> Reservation:
    if not text:
        raise Refusal("No block to move to is named. Give its name or id in pcluster_capacity_next_block.")
    matching = [block for block in known if block.is_block and text in (block.id, block.name) and not block.ended]
    if block := reservations.only(matching, text):
        return block
    raise Refusal(f"There is no block {text} that has not ended. Buy it first, with ec2_capacity_block.")


def _to_on_demand_or_spot(
    change: Change, wanted: Config, leaving: list[Resource], layout: Layout, to: Destination, types: list[str | None]
) -> None:
    """`types` are those that the block is known by: its own first, then the one in pcluster_capacity_block."""
    new_type = instance_types.describe(change.aws, to.instance_type) if to.instance_type and leaving else None
    known = list(dict.fromkeys(filter(None, types)))
    if len(known) > 1 and not new_type:
        change.report.warnings.append(
            f"The queues keep the block's instance type, {known[0]}. To move them to {known[-1]}, set "
            "pcluster_capacity_release_instance_type."
        )
    change.report.warnings += release.to_on_demand_or_spot(
        wanted, leaving, to.kind.value, layout.queues, next(iter(known), None), new_type
    )


def run(change: Change, named: dict[str, str | None], layout: Layout, to: Destination) -> None:
    if to.instance_type and to.kind not in (ReleaseTo.ONDEMAND, ReleaseTo.SPOT):
        raise Refusal(
            f"pcluster_capacity_release_instance_type is for a release to ondemand or spot, not to {to.kind.value}."
        )
    aws, report, wanted = change.aws, change.report, change.base.copy()
    known = reservations.list_all(aws)
    ids = _ids(aws, known, named["name"], named["reservation_id"])
    if ids is None and not layout.queues:
        raise Refusal(
            "Nothing is named to release. Give pcluster_capacity_queues, or a name or id in pcluster_capacity_block."
        )
    unknown = [] if to.kind is ReleaseTo.REMOVED else [queue for queue in layout.queues if queue not in wanted.queues()]
    if unknown:
        raise wanted.refusal(QUEUES, f"there is no queue {unknown[0]}. There is {', '.join(wanted.queues())}.")
    following = _next_block(known, to.next_block) if to.kind is ReleaseTo.BLOCK else None
    next_id = following.id if following else None
    leaving = release.resources_on(wanted, ids, layout.queues, next_id)
    # With a user's file, the cluster may still hold what the file has let go of.
    stored = release.resources_on(change.updater.live, ids, layout.queues, next_id)
    held = {str(found.reservation_id) for found in (*leaving, *stored)}
    if named["name"] and not named["reservation_id"] and len(held) > 1:
        raise Refusal(
            f"{' and '.join(sorted(held))} were each bought as {named['name']}. Give the reservation_id of one."
        )
    released = [block for block in known if block.id in held]
    warnings = block_review.of_release(aws, released, following)
    if not held:
        warnings.append(f"No queue of {change.request.cluster_name} is on that block.")
    report.warnings += warnings if change.request.only_plans else []
    blocks = [*released, *([following] if following else [])]
    change.costs = [*(block.schedule for block in blocks), *warnings, "A release buys nothing and refunds nothing."]
    if to.kind is ReleaseTo.INACTIVE:
        if not change.request.manage_slurm:
            raise Refusal("Deactivating a queue needs the head node: leave pcluster_capacity_manage_slurm on.")
        report.values["to_deactivate"] = release.whole_queues(wanted, leaving, to.kind.value)
    elif to.kind is ReleaseTo.REMOVED:
        for resource in leaving:
            queue_edit.remove(wanted, resource.queue, resource.name)
    elif following:
        moving = Layout({found.queue: None for found in leaving}, subnet_id=layout.subnet_id)
        choices = attach.subnet_choices(wanted, moving)
        if leaving:
            subnets = change.subnets_for(following, choices, change.zones(choices))
            has_efa = instance_types.describe(aws, following.instance_type).efa
            report.warnings += release.to_block(wanted, leaving, following, layout.queues, subnets, has_efa)
        if change.request.only_plans:
            name, live = change.request.cluster_name, change.updater.live
            report.warnings += block_review.of_owned(aws, name, live, wanted, following)
    else:
        own_type = next((block.instance_type for block in released), None)
        _to_on_demand_or_spot(change, wanted, leaving, layout, to, [own_type, named["instance_type"]])
    change.check_blocks(wanted, droppable=held)
    plan = change.plan(wanted)
    others = sorted(set(plan.queues) - {found.queue for found in (*leaving, *stored)})
    if others and not change.request.may_repoint:
        change.updater.check_stop(plan, allowed=False)
        raise Refusal(
            f"The file also changes {', '.join(others)}, whose nodes would be replaced: {plan.reason}. "
            "Set pcluster_capacity_allow_repoint if that is intended."
        )
    terminated = change.terminations(plan)
    change.check_terminations(plan, terminated)
    change.report_and_apply(wanted, plan, terminated, next_id)
