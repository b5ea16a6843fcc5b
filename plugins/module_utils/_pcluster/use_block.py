"""use_capacity_block: all that can be checked before the purchase, and the update after it."""

from __future__ import annotations

import contextlib
from dataclasses import dataclass, replace

from .._aws import instance_types
from .._aws.instance_types import InstanceType
from .._capacity import block as blocks
from .._capacity import extension
from .._capacity.reservations import Reservation, await_decision
from .._host import times
from .._host.errors import FleetError, Refusal
from . import attach, block_review, queue_edit, update_plan
from .attach import Attachment, Layout
from .capacity_change import Change
from .config import TERMINATE, Config
from .update_plan import Method, UpdatePlan

# These validators fail the on-demand dry run of a type that is sold only in blocks.
ON_DEMAND_ONLY = ("type:CapacityTypeValidator", "type:ComputeResourceLaunchTemplateValidator")


def _on_demand_plan(change: Change, on_demand: Config, sold_on_demand: bool) -> UpdatePlan:
    cli = change.updater.cli
    cli = cli if sold_on_demand else replace(cli, suppressed=(*cli.suppressed, *ON_DEMAND_ONLY))
    found = update_plan.plan(cli, change.updater.live, on_demand, borrow=TERMINATE)
    # These warnings are about on-demand instances, and the block changes the config even if they would not.
    return replace(found, warnings=(), method=found.method if found.queues else Method.LIVE)


@dataclass(frozen=True)
class DryRun:
    wanted: Config
    plan: UpdatePlan
    warnings: list[str]


def _dry_run(change: Change, decided: Attachment, block: Reservation, kind: InstanceType) -> DryRun:
    wanted = change.base.copy()
    warnings = [warning for edit in decided.edits for warning in queue_edit.apply(wanted, edit)]
    # While planning, the block counts as paid: the playbook waits for that before the update.
    change.check_blocks(wanted, unbought=replace(block, state="scheduled") if change.request.only_plans else None)
    if block.id != attach.UNBOUGHT:
        return DryRun(wanted, change.plan(wanted), warnings)
    on_demand = attach.as_on_demand(change.base, decided.edits)
    return DryRun(wanted, _on_demand_plan(change, on_demand, "on-demand" in kind.usage_classes), warnings)


def _dry_run_with_efa(change: Change, decided: Attachment, block: Reservation, kind: InstanceType) -> DryRun:
    """Leaves out EFA that nobody asked for, if it would stop the fleet or pcluster rejects it."""
    if not decided.gaining_efa:
        return _dry_run(change, decided, block, kind)
    try:
        with_efa = _dry_run(change, decided, block, kind)
    except Refusal as refusal:
        without, cause = _dry_run(change, decided.without_new_efa(), block, kind), str(refusal)
    else:
        is_all_efa = all(".Efa" in each.parameter for each in with_efa.plan.causes)
        if with_efa.plan.method is not Method.FLEET_STOP or not is_all_efa:
            return with_efa
        without, cause = _dry_run(change, decided.without_new_efa(), block, kind), "turning it on would stop the fleet."
        if without.plan.method is Method.FLEET_STOP:
            return with_efa
    return replace(without, warnings=[*without.warnings, attach.no_efa_warning(decided.gaining_efa, cause)])


def _review(
    change: Change,
    request: blocks.BlockRequest,
    planned: blocks.Plan,
    block: Reservation,
    layout: Layout,
    wanted: Config,
) -> list[str]:
    aws = change.aws
    if planned.offer:
        return block_review.of_purchase(aws, wanted, layout.queues, planned.block, planned.offer)
    warnings = block_review.of_owned(aws, change.request.cluster_name, change.updater.live, wanted, block)
    if request.extend_to:
        # This is only a preview. ec2_capacity_block decides on the extension, and reports any error.
        with contextlib.suppress(FleetError):
            found = extension.plan(aws, block, request.extend_to, request.limit, request.buy_again, 0, request.approval)
            warnings += block_review.of_extension(aws, wanted, block, found.offer) if found.offer else []
    return warnings


def run(change: Change, request: blocks.BlockRequest, layout: Layout) -> None:
    aws, base, report = change.aws, change.base, change.report
    if not layout.queues:
        raise Refusal("No queue gets the block. Name the queues in pcluster_capacity_queues, such as {train: 4}.")
    choices = attach.subnet_choices(base, layout)
    zone_of = change.zones(choices)
    zones = attach.usable_zones(choices, zone_of, request.search.zones)
    request = replace(request, platform=request.platform or base.platform)
    planned = blocks.plan(aws, request, change.request.wait_timeout, zones)
    block = planned.block if planned.block.size else await_decision(aws, planned.block.id, change.request.wait_timeout)
    if block.seconds_left == 0:
        raise Refusal(f"{block.id} is at its end: its instances are terminated from {times.iso(block.termination)}.")
    report.values["capacity_reservation"] = block.as_dict()
    report.warnings += [*planned.warnings, *block.state_warnings]
    block = replace(block, id=block.id or attach.UNBOUGHT)
    kind = instance_types.describe(aws, block.instance_type)
    decided = attach.decide(base, block, layout, change.subnets_for(block, choices, zone_of), kind.efa)
    report.warnings += decided.warnings
    fix = "A new queue would disturb nothing. Otherwise set pcluster_capacity_allow_repoint."
    if decided.repointed and not change.request.may_repoint:
        raise Refusal(
            f"{', '.join(decided.repointed)} would give up its present nodes for the block, and run nothing before "
            f"{times.iso(block.start)}. {fix}"
        )
    dry_run = _dry_run_with_efa(change, decided, block, kind)
    wanted, plan = dry_run.wanted, dry_run.plan
    report.warnings += dry_run.warnings
    if change.request.only_plans:
        report.warnings += _review(change, request, planned, block, layout, wanted)
    terminated = change.terminations(plan, decided.repointed)
    if terminated.touched_queues and plan.method is not Method.FLEET_STOP and not change.request.may_repoint:
        raise Refusal(f"This change terminates {terminated}: {plan.reason}. {fix}")
    change.check_terminations(plan, terminated)
    change.report_and_apply(wanted, plan, terminated, block.id)
