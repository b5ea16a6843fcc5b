"""use_capacity_block: all that can be checked before the purchase, and the update after it."""

from __future__ import annotations

from dataclasses import replace

from .._aws import instance_types
from .._capacity import block as blocks
from .._capacity.reservations import await_decision
from .._host import times
from .._host.errors import Refusal
from . import attach, queue_edit, update_plan
from .attach import Layout
from .capacity_change import Change
from .config import TERMINATE, Config
from .update_plan import UpdatePlan

# These judge the twin's being on demand, which some types never are.
ON_DEMAND_ONLY = ("type:CapacityTypeValidator", "type:ComputeResourceLaunchTemplateValidator")


def _twin_plan(change: Change, twin: Config, sold_on_demand: bool) -> UpdatePlan:
    cli = change.updater.cli
    cli = cli if sold_on_demand else replace(cli, suppressed=(*cli.suppressed, *ON_DEMAND_ONLY))
    found = update_plan.plan(cli, change.updater.live, twin, borrow=TERMINATE)
    # Its warnings are about on-demand instances, and the block changes the config even if its twin does not.
    return replace(found, warnings=(), method=found.method if found.queues else update_plan.LIVE)


def run(change: Change, request: blocks.Request, layout: Layout) -> None:
    aws, base, report = change.aws, change.base, change.report
    if not layout.queues:
        raise Refusal("Name the queues that get the block in pcluster_capacity_queues, such as {train: 4}.")
    choices = attach.subnet_choices(base, layout)
    zone_of = change.zones(choices)
    zones = attach.usable_zones(choices, zone_of, request.search.zones)
    request = replace(request, platform=request.platform or base.platform)
    planned = blocks.plan(aws, request, change.request.wait_timeout, zones)
    block = planned.block if planned.block.size else await_decision(aws, planned.block.id, change.request.wait_timeout)
    if block.seconds_left == 0:
        raise Refusal(f"{block.id} is at its end: its instances are terminated from {times.iso(block.termination)}.")
    report.values["capacity_reservation"] = block.as_dict()
    block = replace(block, id=block.id or attach.UNBOUGHT)
    kind = instance_types.describe(aws, block.instance_type)
    decided = attach.decide(base, block, layout, change.subnets_for(block, choices, zone_of), kind.efa)
    wanted = base.copy()
    report.warnings += decided.warnings
    for edit in decided.edits:
        report.warnings += queue_edit.apply(wanted, edit)
    way_out = "A new queue would disturb nothing. Otherwise set pcluster_capacity_allow_repoint."
    if decided.repointed and not change.request.may_repoint:
        raise Refusal(
            f"{', '.join(decided.repointed)} would give up its present nodes for the block, and run nothing before "
            f"{times.iso(block.start)}. {way_out}"
        )
    # While planning, the block counts as paid: the playbook waits for that before the update.
    planning = change.request.emptied is None
    change.check_blocks(wanted, unbought=replace(block, state="scheduled") if planning else None)
    if planned.offer:
        plan = _twin_plan(change, attach.twin(base, decided.edits), "on-demand" in kind.usage_classes)
    else:
        plan = change.plan(wanted)
    if plan.queues and plan.method != update_plan.STOP and not change.request.may_repoint:
        raise Refusal(
            f"The nodes of {', '.join(plan.queues)} must be replaced for this change: {plan.reason}. {way_out}"
        )
    queues = change.disturbed(plan, decided.repointed)
    change.conclude(wanted, plan, queues, block.id)
