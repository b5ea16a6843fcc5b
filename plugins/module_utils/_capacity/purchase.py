"""Finds the block that has a name, or buys it."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import datetime

from .._aws import records
from .._aws.session import Aws, AwsError, poll, tag_list
from .._host import times
from .._host.report import Report
from . import claims, reservations
from .claims import Attempt, Claim
from .offerings import Offering
from .reservations import Reservation


@dataclass(frozen=True)
class Standing:
    """What has become of a name. With none of these set, it was never used."""

    block: Reservation | None = None
    unsettled: Claim | None = None
    ended: str | None = None


def folder(name: str) -> str:
    return records.path("capacity-blocks", name)


def _bought_under(claim: Claim, blocks: Sequence[Reservation]) -> list[Reservation]:
    return [block for block in blocks if block.tags.get(claims.TAG) == claim.token or block.id == claim.reservation_id]


def standing(name: str, known: Sequence[Reservation], claim: Claim | None, now: datetime) -> Standing:
    """`claim` is the name's latest."""
    claimed = _bought_under(claim, known) if claim else []
    named = [block for block in known if block.is_block and block.name == name]
    for candidates in (claimed, named):
        if live := reservations.only([block for block in candidates if not block.ended], name):
            return Standing(block=live)
    if claim and not claimed:
        # EC2 forgets ended blocks. Whatever became of this purchase, its time is over.
        over = times.moment(claim.end_date, claim.path) <= now
        return (
            Standing(ended=f"{claim.reservation_id or 'it'} ended {claim.end_date}")
            if over
            else Standing(unsettled=claim)
        )
    last = max(claimed or named, key=lambda block: block.end or now, default=None)
    return Standing(ended=f"{last.id} is {last.state}" if last else None)


def settle(aws: Aws, attempt: Attempt, timeout: float) -> Reservation:
    """The block of a claim whose reply this run has not seen."""
    found: list[Reservation] = []

    def unseen() -> str | None:
        found.extend(_bought_under(attempt.claim, reservations.everything(aws)))
        return None if found else "unseen"

    if poll(unseen, attempt.claim.patience(timeout)):
        claims.stop_for_a_person(aws, attempt, "PurchaseCapacityBlock")
    return found[0]


def buy(
    aws: Aws,
    offer: Offering,
    platform: str,
    tags: Mapping[str, str],
    former: Sequence[Claim],
    timeout: float,
    report: Report,
) -> Reservation:
    attempt = claims.spend(
        aws,
        folder(tags["Name"]),
        former,
        offer,
        lambda claim: aws.call_once(
            "ec2:PurchaseCapacityBlock",
            CapacityBlockOfferingId=offer.id,
            InstancePlatform=platform,
            TagSpecifications=[
                {"ResourceType": "capacity-reservation", "Tags": tag_list({**tags, claims.TAG: claim.token})}
            ],
        ),
    )
    if not attempt.sent:
        return settle(aws, attempt, timeout)
    report.change({}, offer.as_dict())
    report.values["offering"] = offer.as_dict()
    reply = attempt.reply or {}
    replied = reply.get("CapacityReservation") or next(iter(reply.get("CapacityReservations", ())), None)
    block = reservations.parse(replied) if replied else settle(aws, attempt, timeout)
    try:
        claims.note_reservation(aws, attempt.claim, block.id)
    except AwsError as error:
        report.warnings.append(f"{block.id} is bought, and is known by its tag {claims.TAG} alone. {error}")
    return replace(block, is_block=True, size=offer.count, tags={**block.tags, **tags})
