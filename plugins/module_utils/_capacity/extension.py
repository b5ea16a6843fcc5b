"""Extends a block to a date, paying at most once."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from decimal import Decimal

from .._aws import records
from .._aws.session import Aws, poll, poll_until
from .._host import times
from .._host.errors import FleetError, Refusal
from .._host.report import Report
from . import claims, offerings, reservations
from .claims import Attempt, Claim
from .offerings import Approval, Offering
from .reservations import Reservation

EVENT = "PurchaseCapacityBlockExtension"


@dataclass(frozen=True)
class Extension:
    offering_id: str
    status: str
    end: datetime


def history(aws: Aws, reservation_id: str) -> list[Extension]:
    found = aws.items(
        "ec2:DescribeCapacityBlockExtensionHistory", "CapacityBlockExtensions", CapacityReservationIds=[reservation_id]
    )
    prefix = "CapacityBlockExtension"
    return [Extension(*(item[f"{prefix}{key}"] for key in ("OfferingId", "Status", "EndDate"))) for item in found]


def hours_to_reach(end: datetime, target: datetime) -> int:
    """Rounds up by less than a day, since a block ends at a fixed hour. The user must choose anything longer."""
    ends = {days: end + timedelta(days=days) for days in offerings.DAYS_SOLD}
    days = next((days for days, reached in ends.items() if reached >= target), None)
    if days is None or ends[days] - target >= timedelta(days=1):
        choices = [max(reached for reached in ends.values() if reached < target), *([ends[days]] if days else [])]
        raise Refusal(
            "EC2 extends a block by whole days up to 14, then by whole weeks up to 26. "
            f"Set extend_to to {' or '.join(str(times.iso(choice)) for choice in choices)}."
        )
    return days * 24


def payment_status(taken: Sequence[Claim], past: Sequence[Extension]) -> str | None:
    """The status of the latest claim's purchase, or None while EC2 shows none."""
    latest = taken[-1]
    statuses = [
        item.status for item in past if (item.offering_id, times.iso(item.end)) == (latest.offering_id, latest.end_date)
    ]
    alive = [status for status in statuses if status != "payment-failed"]
    # An offering may keep its id, so the failure of an earlier claim must not pass for this one's.
    tries = sum(claim.offering_id == latest.offering_id for claim in taken)
    return alive[0] if alive else "payment-failed" if len(statuses) >= tries else None


def _folder(block: Reservation, end: datetime) -> str:
    """One folder for each end date, so that two runs compete whatever dates they want."""
    return records.path("capacity-block-extensions", block.id, str(times.iso(end)).replace(":", ""))


def _await(aws: Aws, block: Reservation, former: Sequence[Claim], attempt: Attempt, timeout: float) -> str:
    taken, seconds = [*former, attempt.claim], attempt.claim.seconds_to_wait(timeout)
    status = poll_until(lambda: payment_status(taken, history(aws, block.id)), seconds)
    return status or claims.fail_unconfirmed(aws, attempt, EVENT)


@dataclass(frozen=True)
class ExtensionPlan:
    """`block` has the end that is paid for. At most one of `pending_until` and `offer` is set."""

    block: Reservation
    pending_until: datetime | None = None
    offer: Offering | None = None
    former: Sequence[Claim] = ()


def plan(
    aws: Aws,
    block: Reservation,
    target: datetime,
    limit: Decimal | None,
    again: bool,
    timeout: float,
    approval: Approval | None,
) -> ExtensionPlan:
    if not block.end or block.end >= target:
        return ExtensionPlan(block)
    past = history(aws, block.id)
    # The block's own date follows a payment late.
    end = max([block.end, *(item.end for item in past if item.status == "payment-succeeded")])
    block = replace(block, end=end)
    pending = max((item.end for item in past if item.status == "payment-pending"), default=None)
    if end >= target or (pending and pending >= target):
        return ExtensionPlan(block, pending_until=pending if end < target else None)
    if pending:
        raise Refusal(
            f"An extension of {block.id} to {times.iso(pending)} awaits its payment. Run again once it is paid."
        )
    if taken := claims.read(aws, _folder(block, end)):
        if _await(aws, block, taken[:-1], Attempt(taken[-1]), timeout) != "payment-failed":
            return _planned_after(block, taken[-1], target)
        if not again:
            raise Refusal(f"The payment for extending {block.id} failed. To try once more, set buy_again.")
    if block.state not in ("active", "scheduled") or not timedelta(hours=1) <= end - times.now() <= timedelta(days=56):
        raise Refusal(
            f"{block.id} is {block.state} and ends {times.iso(end)}. "
            "EC2 extends a paid block from 56 days until 1 hour before its end."
        )
    hours = hours_to_reach(end, target)
    offered = offerings.of_extensions(aws, block.id, block.instance_type, hours)
    # An offer that starts later follows an extension that another run has just bought.
    fitting = [offer for offer in offered if offer.start == end and target <= offer.end < target + timedelta(days=1)]
    if not fitting:
        raise Refusal(
            f"EC2 offers no extension of {block.id} by {hours} hours from {times.iso(end)}. Try an earlier date."
        )
    offer = offerings.affordable(approval.among(fitting) if approval else fitting, limit)
    return ExtensionPlan(block, offer=offer, former=taken)


def _planned_after(block: Reservation, claim: Claim, target: datetime) -> ExtensionPlan:
    """The purchase of this claim has reached EC2. It may be another run's, to another date."""
    reached = times.moment(claim.end_date, claim.path)
    if reached < target:
        raise Refusal(f"Another run has just extended {block.id} to {claim.end_date}. Run again to extend it further.")
    return ExtensionPlan(block, pending_until=reached)


def buy(
    aws: Aws, planned: ExtensionPlan, offer: Offering, target: datetime, timeout: float, report: Report
) -> ExtensionPlan:
    block = planned.block
    what = {"CapacityReservationId": block.id, "CapacityBlockExtensionOfferingId": offer.id}
    folder = _folder(block, offer.start)
    attempt = claims.spend(aws, folder, planned.former, offer, lambda _claim: aws.call_once(f"ec2:{EVENT}", **what))
    if attempt.sent:
        report.change({"end_date": times.iso(block.end)}, {"end_date": times.iso(offer.end)})
        report.values["offering"] = offer.as_dict()
    if attempt.reply is None:
        _await(aws, block, planned.former, attempt, timeout)
    return _planned_after(block, attempt.claim, target)


def await_payment(aws: Aws, block: Reservation, until: datetime, timeout: float) -> Reservation:
    def unpaid() -> str | None:
        if (reservations.get(aws, block.id).end or until) >= until:
            return None
        past = history(aws, block.id)
        taken = claims.read(aws, _folder(block, block.end or until))
        if taken and payment_status(taken, past) == "payment-failed":
            raise FleetError(f"The payment for extending {block.id} failed. It still ends {times.iso(block.end)}.")
        return "unpaid"

    if poll(unpaid, timeout):
        raise FleetError(
            f"After {timeout:g} seconds the extension of {block.id} to {times.iso(until)} still awaits its payment. "
            "Run again to wait for it; it is not bought twice."
        )
    return reservations.get(aws, block.id)
