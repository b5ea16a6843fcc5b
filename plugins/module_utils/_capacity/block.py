"""Brings a Capacity Block to what is asked: adopts, buys or extends it. A run makes at most one payment."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from decimal import Decimal
from typing import Any

from .._aws.session import Aws
from .._host import times
from .._host.errors import FleetError, Refusal
from .._host.report import Report
from . import extension, offerings, overlaps, purchase, reservations
from .claims import Attempt, Claim
from .offerings import Approval, Offering, Search
from .reservations import Reservation

ARGUMENTS: dict[str, dict[str, Any]] = {
    **offerings.ARGUMENTS,
    "name": {"type": "str"},
    "reservation_id": {"type": "str"},
    "platform": {"type": "str"},
    "max_total_price": {"type": "raw"},
    "approved_offering": {"type": "dict"},
    "prefer": {"type": "str", "choices": ["cheapest", "earliest"], "default": "cheapest"},
    "extend_to": {"type": "str"},
    "buy_again": {"type": "bool", "default": False},
    "tags": {"type": "dict"},
}


def overridden(options: Mapping[str, Any], answers: Mapping[str, Any]) -> dict[str, Any]:
    """Options that name another block than the answers are left out, or its id and dates would pass for this one's."""
    given = {key: value for key, value in answers.items() if value not in (None, "")}
    named = options.get("name") or options.get("reservation_id")
    if named and str(given.get("name", named)) != str(named):
        return given
    return {**options, **given}


@dataclass(frozen=True)
class BlockRequest:
    name: str | None
    reservation_id: str | None
    search: Search
    platform: str | None
    limit: Decimal | None
    prefer: str
    extend_to: datetime | None
    buy_again: bool
    tags: Mapping[str, str]
    approval: Approval | None = None

    @staticmethod
    def of(options: Mapping[str, Any]) -> BlockRequest:
        if not (options["name"] or options["reservation_id"]):
            raise Refusal("A block needs a name or a reservation_id.")
        limit, extend_to = options["max_total_price"], options["extend_to"]
        return BlockRequest(
            name=options["name"] or None,
            reservation_id=options["reservation_id"] or None,
            search=Search.of(options),
            platform=options["platform"],
            limit=None if limit in (None, "") else offerings.money(limit, "max_total_price"),
            prefer=options["prefer"],
            extend_to=times.moment(extend_to, "extend_to") if extend_to else None,
            buy_again=options["buy_again"],
            tags=reservations.checked_tags(options["tags"], options["name"] or None),
            approval=None if options["approved_offering"] is None else Approval.of(options["approved_offering"]),
        )


@dataclass(frozen=True)
class Plan:
    """With an offer, the block is the one that buying it would give, and has no id."""

    block: Reservation
    offer: Offering | None = None
    former: Sequence[Claim] = ()
    warnings: Sequence[str] = ()


def _check_fit(block: Reservation, request: BlockRequest) -> None:
    search = request.search
    if not block.is_block:
        raise Refusal(f"{block.id} is an on-demand reservation, not a Capacity Block.")
    for what, has, asked in (
        ("instance type", block.instance_type, [search.instance_type]),
        ("instance count", block.size, [search.count]),
        ("zone", block.zone, search.zones),
        ("platform", block.platform, [request.platform]),
    ):
        if has and any(asked) and has not in asked:
            raise Refusal(
                f"The block {block.id} has the {what} {has}, not {' or '.join(map(str, asked))}. "
                "A block cannot be changed. To buy another, give it another name."
            )


def _choose(aws: Aws, request: BlockRequest, search: Search) -> tuple[Offering, list[str]]:
    """The offer to buy, and warnings."""
    search.refuse_wrong_year(times.now())
    found = offerings.of_blocks(aws, search)
    offers = request.approval.among(found.in_zone) if request.approval else found.in_zone
    elsewhere = found.better_elsewhere(search)
    try:
        offer = offerings.choose(offers, search, request.limit, request.prefer)
    except Refusal as refusal:
        raise Refusal(f"{refusal} {elsewhere}".strip()) from refusal
    return offer, search.past_start_warnings(times.now()) + ([elsewhere] if elsewhere else [])


def overlap_warnings(block: Reservation, offer: Offering, others: Sequence[Reservation]) -> list[str]:
    """For a purchase, or for an extension of `block`."""
    subject = f"The extension of {block.id}" if block.id else f"The new block {block.name}"
    return overlaps.paid_twice(subject, offer.start, offer.end, offer, [o for o in others if o.id != block.id])


def _of_its_type(block: Reservation, known: Sequence[Reservation]) -> list[Reservation]:
    return [other for other in known if other.is_block and other.instance_type == block.instance_type]


def plan(aws: Aws, request: BlockRequest, timeout: float, zones: tuple[str, ...] = ()) -> Plan:
    """`zones` narrows the search, and does not bear on a block that exists."""
    if request.reservation_id:
        block = reservations.get(aws, request.reservation_id)
        if block.ended:
            raise Refusal(f"{block.id} is {block.state}, and can no longer be used.")
        _check_fit(block, request)
        return Plan(block)
    name = str(request.name)
    past, known = purchase.history(aws, name), reservations.list_all(aws)
    status = purchase.status_of(name, known, past.latest(name), times.now())
    if found := purchase.await_block(aws, Attempt(status.unconfirmed), timeout) if status.unconfirmed else status.block:
        _check_fit(found, request)
        return Plan(found)
    if status.ended and not request.buy_again:
        raise Refusal(
            f"The block {name} is over: {status.ended}. To buy a new one, give it a new name or set buy_again."
        )
    purchase.refuse_look_alikes(name, known, past, request.buy_again, times.now())
    if request.approval and not request.approval.offer:
        raise Refusal(f"No block is named {name}, and no payment was approved. Nothing was bought.")
    offer, warnings = _choose(aws, request, replace(request.search, zones=zones or request.search.zones))
    if request.extend_to and request.extend_to > offer.end:
        raise Refusal(
            f"The offered block ends {times.iso(offer.end)}, before extend_to, and an extension may not be on sale. "
            "Ask for more duration_hours, or leave extend_to out until the block is bought."
        )
    would_be = Reservation("", "payment-pending", offer.instance_type, offer.count, offer.zone, is_block=True)
    platform = request.platform or reservations.LINUX
    would_be = replace(would_be, platform=platform, match_criteria="targeted", tags=request.tags)
    warnings += overlap_warnings(would_be, offer, _of_its_type(would_be, known))
    return Plan(replace(would_be, start=offer.start, end=offer.end), offer, past.in_folder, warnings)


def _extend(
    aws: Aws, block: Reservation, request: BlockRequest, wait: bool, timeout: float, report: Report
) -> Reservation:
    if not request.extend_to:
        return block
    if times.now() - request.extend_to >= timedelta(days=1):
        report.warnings.append(
            f"extend_to ({times.iso(request.extend_to)}) has passed, so it extends nothing: {block.id} ends "
            f"{times.iso(block.end)}. Check the year."
        )
    planned = extension.plan(aws, block, request.extend_to, request.limit, request.buy_again, timeout, request.approval)
    if planned.offer:
        report.warnings += overlap_warnings(block, planned.offer, _of_its_type(block, reservations.list_all(aws)))
    if planned.offer and report.check_mode:
        report.change({"end_date": times.iso(planned.block.end)}, {"end_date": times.iso(planned.offer.end)})
        report.values["offering"] = planned.offer.as_dict()
        return replace(planned.block, end=planned.offer.end)
    if planned.offer:
        planned = extension.buy(aws, planned, planned.offer, request.extend_to, timeout, report)
    if planned.pending_until and wait and not report.check_mode:
        return extension.await_payment(aws, planned.block, planned.pending_until, timeout)
    if planned.pending_until:
        report.warnings.append(f"The extension of {block.id} to {times.iso(planned.pending_until)} awaits its payment.")
    return planned.block


def _summary(aws: Aws, block: Reservation, offer: Mapping[str, Any] | None, is_new: bool, check: bool) -> list[str]:
    """`offer` is what this run pays for: a new block, or else an extension."""
    if not offer:
        return [f"Nothing to pay: the block {block.id} exists already in {aws}.", block.schedule]
    verb = ("buy" if is_new else "extend") if check else ("Bought" if is_new else "Extended")
    is_paid = not (check or block.undecided) and (is_new or str(times.iso(block.end)) >= offer["end_date"])
    return [
        f"{f'Would {verb}' if check else verb} the Capacity Block {block.name or block.id}: {offer['instance_count']} "
        f"x {offer['instance_type']} from {offer['start_date']} to {offer['end_date']}.",
        f"{'Paid' if is_paid else 'To pay'}: {offer['total_price']:,.2f} {offer['currency']}, in {aws}. "
        "A block is paid up front and cannot be cancelled.",
        block.schedule,
    ]


def ensure(aws: Aws, request: BlockRequest, wait: bool, timeout: float, report: Report) -> Reservation:
    def show(block: Reservation) -> Reservation:
        report.values["capacity_reservation"] = block.as_dict()
        return block

    report.values.update(aws.account_and_region, offering=None)
    planned = plan(aws, request, timeout)
    report.warnings += [*planned.warnings, *planned.block.state_warnings]
    if planned.offer and report.check_mode:
        report.change({}, planned.offer.as_dict())
        offer = report.values["offering"] = planned.offer.as_dict()
        report.values["summary"] = _summary(aws, planned.block, offer, is_new=True, check=True)
        return show(planned.block)
    block = planned.block
    if planned.offer:
        block = purchase.buy(aws, planned.offer, block.platform, request.tags, planned.former, timeout, report)
    show(block)
    try:
        # Another run may have won the claim, with other options.
        _check_fit(block, request)
        if wait and not report.check_mode and (block.undecided or planned.offer):
            decided = reservations.await_decision(aws, block.id, timeout)
            block = show(replace(decided, tags={**block.tags, **decided.tags}))
        if block.ended:
            raise FleetError(f"It is {block.state}. To buy another under this name, set buy_again.")
        if block.start and not request.search.admits(block.zone, block.start):
            report.warnings.append(
                f"{block.id} has this name already. It starts {times.iso(block.start)}, outside the window."
            )
        tags = reservations.merged_tags(block, request.tags)
        if tags != block.tags:
            report.change({"tags": block.tags}, {"tags": tags})
            if not report.check_mode:
                reservations.write_tags(aws, block, tags)
        is_new = bool(report.values["offering"])
        block = _extend(aws, replace(block, tags=tags), request, wait, timeout, report)
        report.values["summary"] = _summary(aws, block, report.values["offering"], is_new, report.check_mode)
        return show(block)
    except FleetError as error:
        raise FleetError(f"The block is {block.id}. {error}" if planned.offer else str(error)) from error
