"""Finds the block that has a name, or buys it."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import datetime

from .._aws import records
from .._aws.session import Aws, AwsError, Reply, poll_until, tag_list
from .._host import times
from .._host.errors import Refusal
from .._host.report import Report
from . import claims, names, reservations
from .claims import Attempt, Claim
from .offerings import Offering
from .reservations import Reservation


@dataclass(frozen=True)
class NameStatus:
    """The block, open claim or ended block that has a name. With no field set, the name was never used."""

    block: Reservation | None = None
    unconfirmed: Claim | None = None
    ended: str | None = None


def folder(name: str) -> str:
    """Names that differ only in case or spacing share a folder, so that only one of them can be bought at a time."""
    return records.path("capacity-blocks", names.normalized(name))


@dataclass(frozen=True)
class History:
    """The claims that bear on a name, oldest first."""

    # Those in the name's folder, where the next claim goes.
    in_folder: Sequence[Claim]
    by_name: Mapping[str, Sequence[Claim]]

    def of(self, name: str) -> Sequence[Claim]:
        return self.by_name.get(name, ())

    def latest(self, name: str) -> Claim | None:
        return next(reversed(self.of(name)), None)


def history(aws: Aws, name: str) -> History:
    # 1.2.0 gave each spelling a folder of its own, and left the name out of the claim.
    own_folder = records.path("capacity-blocks", name)
    by_name = {name: claims.read(aws, own_folder) if own_folder != folder(name) else []}
    in_folder = claims.read(aws, folder(name))
    for claim in in_folder:
        by_name.setdefault(claim.name or names.normalized(name), []).append(claim)
    return History(in_folder, by_name)


def price_paid(aws: Aws, block: Reservation) -> Offering | None:
    """The offer that was bought, if this collection bought it. EC2 does not tell what a block cost."""
    taken = history(aws, block.name).of(block.name) if block.name else ()
    return next((Offering.of_summary(claim.offering) for claim in taken if _bought_under(claim, [block])), None)


def cost_of_time_left(aws: Aws, block: Reservation) -> str:
    """A sentence to append, or nothing if the price is unknown."""
    if not (block.start and block.end and (price := price_paid(aws, block))):
        return ""
    left = times.hours(max(block.start, times.now()), block.end)
    return f" The time that is left cost about {price.cost_of(left)}."


def _bought_under(claim: Claim, blocks: Sequence[Reservation]) -> list[Reservation]:
    return [block for block in blocks if block.tags.get(claims.TAG) == claim.token or block.id == claim.reservation_id]


def status_of(name: str, known: Sequence[Reservation], claim: Claim | None, now: datetime) -> NameStatus:
    """`claim` is the name's latest."""
    claimed = _bought_under(claim, known) if claim else []
    named = [block for block in known if block.is_block and block.name == name]
    for candidates in (claimed, named):
        if live := reservations.only([block for block in candidates if not block.ended], name):
            return NameStatus(block=live)
    if claim and not claimed:
        # EC2 forgets ended blocks. Whatever became of this purchase, its time is over.
        if times.moment(claim.end_date, claim.path) <= now:
            return NameStatus(ended=f"{claim.reservation_id or 'it'} ended {claim.end_date}")
        return NameStatus(unconfirmed=claim)
    last = max(claimed or named, key=lambda block: block.end or now, default=None)
    return NameStatus(ended=f"{last.id} is {last.state}" if last else None)


def _look_alike_refusal(name: str, other: str, detail: str) -> Refusal:
    return Refusal(
        f"The name {name!a} looks the same as {other!a}, {detail}. Nothing was bought. To use that block, give its "
        "name exactly. To buy another, choose a clearly different name."
    )


def refuse_look_alikes(name: str, known: Sequence[Reservation], past: History, again: bool, now: datetime) -> None:
    """Refuses a purchase if a similar name has a block, an open claim, or an ended block."""
    used = {*past.by_name, *(block.name for block in known if block.is_block and block.name)}
    for other in sorted(found for found in used if names.look_alike(name, found)):
        found = status_of(other, known, past.latest(other), now)
        if found.block:
            raise _look_alike_refusal(name, other, f"which is the block {found.block.id}")
        if found.unconfirmed:
            raise _look_alike_refusal(name, other, f"whose purchase began at {found.unconfirmed.claimed_at}")
        if found.ended and not again:
            raise _look_alike_refusal(name, other, f"which is over ({found.ended}), and buy_again is not set")


def await_block(aws: Aws, attempt: Attempt, timeout: float) -> Reservation:
    """Waits for the block of a claim whose purchase reply this run has not seen."""
    claim = attempt.claim
    found = poll_until(lambda: _bought_under(claim, reservations.list_all(aws)), claim.seconds_to_wait(timeout))
    return found[0] if found else claims.fail_unconfirmed(aws, attempt, "PurchaseCapacityBlock")


def buy(
    aws: Aws,
    offer: Offering,
    platform: str,
    tags: Mapping[str, str],
    former: Sequence[Claim],
    timeout: float,
    report: Report,
) -> Reservation:
    name = tags["Name"]

    def pay(claim: Claim) -> Reply:
        tagged = {"ResourceType": "capacity-reservation", "Tags": tag_list({**tags, claims.TAG: claim.token})}
        what = {"CapacityBlockOfferingId": offer.id, "InstancePlatform": platform}
        return aws.call_once("ec2:PurchaseCapacityBlock", **what, TagSpecifications=[tagged])

    attempt = claims.spend(aws, folder(name), former, offer, pay, name)
    if not attempt.sent:
        if (winner := attempt.claim.name or names.normalized(name)) != name:
            raise _look_alike_refusal(name, winner, "which another run is buying")
        return await_block(aws, attempt, timeout)
    report.change({}, offer.as_dict())
    report.values["offering"] = offer.as_dict()
    reply = attempt.reply or {}
    replied = reply.get("CapacityReservation") or next(iter(reply.get("CapacityReservations", ())), None)
    block = reservations.parse(replied) if replied else await_block(aws, attempt, timeout)
    try:
        claims.note_reservation(aws, attempt.claim, block.id)
    except AwsError as error:
        report.warnings.append(f"{block.id} is bought, and is known by its tag {claims.TAG} alone. {error}")
    return replace(block, is_block=True, size=offer.count, tags={**block.tags, **tags})
