"""Creates, changes and cancels an on-demand reservation."""

from __future__ import annotations

import hashlib
from collections.abc import Mapping
from dataclasses import dataclass, replace
from datetime import datetime
from decimal import Decimal
from typing import Any

from .._aws.session import Aws, AwsError, poll, tag_list
from .._host import times
from .._host.errors import FleetError, Refusal
from .._host.report import Report
from . import names, offerings, on_demand_price, reservations
from .reservations import Reservation

# Options, and the fields that they ask for.
FIXED = {
    "instance_type": "instance_type",
    "availability_zone": "zone",
    "platform": "platform",
    "tenancy": "tenancy",
    "placement_group_arn": "placement_group_arn",
}
CHANGEABLE = {"instance_count": "size", "instance_match_criteria": "match_criteria"}


@dataclass(frozen=True)
class OnDemandRequest:
    name: str | None
    reservation_id: str | None
    # Only the fields of Reservation that were asked for.
    fields: Mapping[str, Any]
    tags: Mapping[str, str]
    purge_tags: bool
    monthly_limit: Decimal | None = None

    @staticmethod
    def of(options: Mapping[str, Any]) -> OnDemandRequest:
        if not (options["name"] or options["reservation_id"]):
            raise Refusal("A reservation needs a name or a reservation_id.")
        fields = {key: options[option] for option, key in (FIXED | CHANGEABLE).items() if options[option] is not None}
        if not 1 <= fields.get("size", 1) <= 1000:
            raise Refusal(f"instance_count is {fields['size']}. EC2 takes 1 to 1000.")
        if end := options["end_date"]:
            fields["end"] = None if end.lower() == "never" else times.moment(end, "end_date")
        tags = reservations.checked_tags(options["tags"], options["name"])
        purge = options["purge_tags"] and options["tags"] is not None
        given = options["max_monthly_cost"]
        limit = None if given in (None, "") else offerings.money(given, "max_monthly_cost")
        return OnDemandRequest(options["name"], options["reservation_id"], fields, tags, purge, limit)


def _committed(current: Reservation, now: datetime) -> bool:
    return bool(current.committed_until and current.committed_until > now)


def changed(current: Reservation, request: OnDemandRequest, now: datetime) -> Reservation:
    """The reservation as it should be. Refuses what EC2 could do only by replacing it."""
    wanted = replace(
        current, **request.fields, tags=reservations.merged_tags(current, request.tags, request.purge_tags)
    )
    for option, key in FIXED.items():
        if getattr(wanted, key) != getattr(current, key):
            raise Refusal(
                f"{current.id} has {option} {getattr(current, key)}, and EC2 cannot change that to "
                f"{getattr(wanted, key)}. Its capacity might not be had again, so it is not replaced: "
                "create one with another name, and cancel this one."
            )
    if replace(wanted, tags=current.tags) == current:
        return wanted
    if current.is_block:
        raise Refusal(f"{current.id} is a Capacity Block, which cannot be changed. ec2_capacity_block extends it.")
    if current.state != "active":
        raise Refusal(f"{current.id} is {current.state}. While it is not active, only its tags can change.")
    if wanted.end and wanted.end != current.end and wanted.end <= now:
        raise Refusal(f"end_date {times.iso(wanted.end)} has passed. To end {current.id} now, use state=absent.")
    if wanted.match_criteria != current.match_criteria and current.used:
        raise Refusal(
            f"{current.id} holds {current.used} instances. Its match criteria change only while it is unused."
        )
    ends_early = wanted.end and current.committed_until and wanted.end < current.committed_until
    if _committed(current, now) and (wanted.size < current.committed_size or ends_early):
        until = times.iso(current.committed_until)
        raise Refusal(f"{current.id} is committed to {current.committed_size} instances until {until}.")
    return wanted


def _find(aws: Aws, request: OnDemandRequest) -> tuple[Reservation | None, list[Reservation]]:
    """The requested reservation, and the others with the same or a similar name."""
    if request.reservation_id:
        return reservations.find(aws, request.reservation_id), []
    name = str(request.name)
    named = [found for found in reservations.list_all(aws) if found.name == name or names.look_alike(name, found.name)]
    live = reservations.only([found for found in named if found.name == name and not found.ended], name)
    return live, [found for found in named if found is not live]


def _look_alike(request: OnDemandRequest, others: list[Reservation]) -> str | None:
    live = next((found for found in others if not found.ended), None)
    return f"The name {request.name!a} looks the same as {live.name!a}, which is {live.id}." if live else None


def _price(
    aws: Aws, current: Reservation | None, wanted: Reservation, request: OnDemandRequest, report: Report
) -> None:
    """Gives the cost of a new size or a later end, and holds any more spending to the ceiling."""
    lasts_longer = bool(current and current.end and (not wanted.end or wanted.end > current.end))
    if current and wanted.size == current.size and not lasts_longer:
        return
    spends_more = not current or wanted.size > current.size or lasts_longer
    limit, subject = request.monthly_limit if spends_more else None, f"{wanted.size} x {wanted.instance_type}"
    try:
        cost = on_demand_price.cost_of(aws, wanted)
    except FleetError as error:
        if limit is not None:
            raise Refusal(f"max_monthly_cost cannot be checked, so nothing was changed. {error}") from error
        report.warnings.append(f"The cost of {subject} is unknown. It is billed whether used or not. {error}")
        return
    report.values["cost"] = cost.as_dict()
    message = f"A reservation of {subject} costs {cost.per_month:,.2f} USD a month at list prices, used or not."
    if limit is not None and cost.per_month > limit:
        raise Refusal(f"{message} That is over max_monthly_cost ({limit:,.2f}), so nothing was changed.")
    if spends_more and limit is None:
        report.warnings.append(f"{message} max_monthly_cost sets a ceiling.")


def _shrink_warning(current: Reservation, count: int) -> str:
    return (
        f"{current.id} gives up {count} of its {current.size} x {current.instance_type}. "
        "EC2 may have no capacity to give them back later."
    )


def _end_arguments(end: datetime | None) -> dict[str, object]:
    return {"EndDateType": "limited" if end else "unlimited", "EndDate": end}


def _create(aws: Aws, wanted: Reservation, ended: list[Reservation]) -> Reservation:
    # Tags show late, so a rerun may not see the reservation. It then sends the same token, and gets the same one.
    former = max(ended, key=lambda found: (found.start or times.now(), found.id)).id if ended else ""
    name = names.normalized(str(wanted.name))
    for _attempt in range(10):
        try:
            reply = aws.call(
                "ec2:CreateCapacityReservation",
                ClientToken=hashlib.sha256(f"gpufleet\0{name}\0{former}".encode()).hexdigest(),
                InstanceType=wanted.instance_type,
                InstancePlatform=wanted.platform,
                InstanceCount=wanted.size,
                AvailabilityZone=wanted.zone,
                Tenancy=wanted.tenancy,
                InstanceMatchCriteria=wanted.match_criteria,
                PlacementGroupArn=wanted.placement_group_arn,
                TagSpecifications=[{"ResourceType": "capacity-reservation", "Tags": tag_list(wanted.tags)}],
                **_end_arguments(wanted.end),
            )
        except AwsError as error:
            if error.code != "IdempotentParameterMismatch":
                raise
            raise Refusal(
                f"A reservation named {wanted.name} was created lately with other values. Either EC2 does not show "
                "its name yet, so run again in a minute, or it was renamed, so choose another name."
            ) from error
        replied = reservations.parse(reply["CapacityReservation"])
        shown = reservations.find(aws, replied.id) or replied
        if not shown.ended or shown.state == "failed":
            return shown
        former = shown.id
    raise FleetError(f"EC2 keeps answering with ended reservations named {wanted.name}. Run again in a minute.")


def _modify(aws: Aws, current: Reservation, wanted: Reservation, timeout: float | None) -> None:
    def differs(found: Reservation) -> dict[str, object]:
        arguments = _end_arguments(wanted.end) if found.end != wanted.end else {}
        for argument, key in (("InstanceCount", "size"), ("InstanceMatchCriteria", "match_criteria")):
            if getattr(found, key) != getattr(wanted, key):
                arguments[argument] = getattr(wanted, key)
        return arguments

    if not differs(current):
        return
    aws.call("ec2:ModifyCapacityReservation", CapacityReservationId=current.id, **differs(current))
    if timeout is not None and (left := poll(lambda: ", ".join(differs(reservations.get(aws, current.id))), timeout)):
        raise FleetError(f"After {timeout:g} seconds EC2 still shows the former {left} of {current.id}.")


def _report_change(report: Report, before: Reservation | None, after: Reservation) -> None:
    report.values["capacity_reservation"] = after.as_dict()
    if before != after:
        report.change(*({**found.as_dict(), "seconds_left": None} if found else {} for found in (before, after)))
        report.values["diff"]["after"] |= report.values.get("cost") or {}


def present(aws: Aws, request: OnDemandRequest, timeout: float | None, report: Report) -> None:
    current, others = _find(aws, request)
    report.values["cost"] = None
    if not current and not request.reservation_id:
        if alike := _look_alike(request, others):
            raise Refusal(f"{alike} Nothing was created. Give its name exactly, or choose a clearly different one.")
        if not {"instance_type", "size", "zone"} <= set(request.fields):
            raise Refusal(f"Creating {request.name} needs instance_type, instance_count and availability_zone.")
        wanted = Reservation("", "pending", **request.fields, tags=request.tags)
        if wanted.end and wanted.end <= times.now():
            raise Refusal(f"end_date {times.iso(wanted.end)} has passed, so {request.name} is not created.")
        _price(aws, None, wanted, request, report)
        if not report.check_mode:
            wanted = replace(_create(aws, wanted, others), tags=wanted.tags)
        _report_change(report, None, wanted)
    else:
        current = current or reservations.get(aws, str(request.reservation_id))
        if current.state == "pending" and timeout is not None and not report.check_mode:
            current = reservations.await_decision(aws, current.id, timeout)
        if current.ended:
            raise Refusal(f"{current.id} is {current.state}, and cannot be brought back.")
        report.warnings += current.state_warnings
        wanted = changed(current, request, times.now())
        _price(aws, current, wanted, request, report)
        if wanted.size < current.size:
            report.warnings.append(_shrink_warning(current, current.size - wanted.size))
        if wanted.size < current.used:
            report.warnings.append(f"{current.used - wanted.size} instances of {current.id} run on without it.")
        report.values["capacity_reservation"] = current.as_dict()
        if not report.check_mode:
            report.changed = wanted != current
            _modify(aws, current, wanted, timeout)
            reservations.write_tags(aws, current, wanted.tags)
        _report_change(report, current, replace(wanted, used=min(wanted.used, wanted.size)))
    if wanted.state == "pending" and timeout is not None and not report.check_mode:
        wanted = replace(reservations.await_decision(aws, wanted.id, timeout), tags=wanted.tags)
        report.values["capacity_reservation"] = wanted.as_dict()
    if wanted.ended:
        raise FleetError(f"EC2 did not grant {wanted.id}: it is {wanted.state}.")


def absent(aws: Aws, request: OnDemandRequest, timeout: float | None, report: Report) -> None:
    current, others = _find(aws, request)
    report.values["capacity_reservation"] = current and current.as_dict()
    if not current and (alike := _look_alike(request, others)):
        report.warnings.append(f"{alike} That one was not cancelled, and is still billed.")
    report.warnings += current.state_warnings if current else []
    if not current or current.ended or current.state == "cancelling":
        return
    if current.is_block:
        raise Refusal(f"{current.id} is a Capacity Block, which cannot be cancelled. It ends {times.iso(current.end)}.")
    if current.state == "scheduled" or (current.state == "active" and _committed(current, times.now())):
        raise Refusal(f"{current.id} has a commitment, so cancelling it is charged. Get a quote in the EC2 console.")
    report.warnings.append(_shrink_warning(current, current.size))
    if current.used:
        report.warnings.append(f"{current.used} instances of {current.id} run on without it, and are still billed.")
    if not report.check_mode:
        aws.call("ec2:CancelCapacityReservation", CapacityReservationId=current.id)
    _report_change(report, current, replace(current, state="cancelled", used=0))

    def alive() -> str | None:
        found = reservations.find(aws, current.id)
        if found and found.state == "cancelling":
            report.warnings += found.state_warnings
            return None
        return found.state if found and not found.ended else None

    if timeout is not None and not report.check_mode and (state := poll(alive, timeout)):
        raise FleetError(f"{current.id} is still {state}, {timeout:g} seconds after it was cancelled.")
