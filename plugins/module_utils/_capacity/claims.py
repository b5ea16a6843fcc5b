"""Pays at most once.

EC2's purchase calls take no client token, and tags show late. So a run first claims the purchase by creating an SSM
parameter, which only one run can do. Claims are numbered within a folder, since SSM cannot replace one conditionally.
"""

from __future__ import annotations

import uuid
from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass, fields, replace
from typing import NoReturn

from .._aws import records
from .._aws.session import Aws, AwsError, Reply, poll_until
from .._host import times
from .._host.errors import FleetError, Refusal
from .offerings import Offering

TAG = "gpufleet:claim"
# How long after a claim its purchase may still be on the way, or not shown yet.
VISIBLE_WITHIN_SECONDS = 180


@dataclass(frozen=True)
class Claim:
    path: str
    token: str
    claimed_at: str
    claimed_by: str
    offering_id: str
    offering: str
    end_date: str
    reservation_id: str | None = None
    # The block's exact name. None for an extension, and in a claim of 1.2.0.
    name: str | None = None

    @property
    def number(self) -> int:
        return int(self.path.rpartition("/")[2])

    def seconds_to_wait(self, timeout: float) -> float:
        age = (times.now() - times.moment(self.claimed_at, self.path)).total_seconds()
        return min(timeout, max(0, VISIBLE_WITHIN_SECONDS - age))


KEYS = [field.name for field in fields(Claim) if field.name != "path"]
ADDED_KEYS = ("name",)


@dataclass(frozen=True)
class Attempt:
    claim: Claim
    # Whether this run sent the purchase, and what came back.
    sent: bool = False
    reply: Reply | None = None
    error: AwsError | None = None


def read(aws: Aws, folder: str) -> list[Claim]:
    """Oldest first."""
    found = [Claim(path, **record) for path, record in records.read_folder(aws, folder, KEYS, ADDED_KEYS).items()]
    if stray := [claim.path for claim in found if not claim.path.rpartition("/")[2].isdecimal()]:
        raise Refusal(f"The SSM parameter {stray[0]} is not a numbered claim. Move it out of {folder}.")
    return sorted(found, key=lambda claim: claim.number)


def _store(aws: Aws, claim: Claim, overwrite: bool) -> None:
    records.write(aws, claim.path, {key: value for key, value in asdict(claim).items() if key in KEYS}, overwrite)


def note_reservation(aws: Aws, claim: Claim, reservation_id: str) -> None:
    _store(aws, replace(claim, reservation_id=reservation_id), overwrite=True)


def _take(aws: Aws, mine: Claim) -> Claim:
    """Tries to store our claim, and returns the one that SSM then has, which may be another run's."""
    try:
        _store(aws, mine, overwrite=False)
    except AwsError as error:
        # If the first reply was lost, the claim that "already exists" is our own.
        seconds = 10 if error.code == "ParameterAlreadyExists" else 0
        if record := poll_until(lambda: records.read(aws, mine.path, KEYS, ADDED_KEYS), seconds):
            return Claim(mine.path, **record)
        raise FleetError(f"Nothing was bought, since {mine.path} could not be claimed. {error}") from error
    return mine


def _delete_command(aws: Aws, claim: Claim) -> str:
    return f"aws ssm delete-parameter --region {aws.region} --name {claim.path}"


def spend(
    aws: Aws,
    folder: str,
    former: Sequence[Claim],
    offer: Offering,
    pay: Callable[[Claim], Reply],
    name: str | None = None,
) -> Attempt:
    """Takes the next claim, and pays if this run got it. The outcome of each claim in `former` must be known."""
    mine = Claim(
        path=f"{folder}/{former[-1].number + 1 if former else 1}",
        token=str(uuid.uuid4()),
        claimed_at=str(times.iso(times.now())),
        claimed_by=aws.caller["Arn"],
        offering_id=offer.id,
        offering=offer.summary,
        end_date=str(times.iso(offer.end)),
        name=name,
    )
    stored = _take(aws, mine)
    if stored.token != mine.token:
        return Attempt(stored)
    try:
        return Attempt(mine, sent=True, reply=pay(mine))
    except AwsError as error:
        if not error.rejected:
            return Attempt(mine, sent=True, error=error)
        try:
            records.delete(aws, mine.path)
        except AwsError as stuck:
            raise FleetError(
                f"Nothing was bought: {error} Its claim could not be released: {stuck} "
                f"If the next run stops at this claim ({mine.token}), run: {_delete_command(aws, mine)}"
            ) from error
        raise FleetError(f"Nothing was bought, and it is safe to run again. {error}") from error


def fail_unconfirmed(aws: Aws, attempt: Attempt, event: str) -> NoReturn:
    claim = attempt.claim
    known = f" It was bought as {claim.reservation_id}." if claim.reservation_id else ""
    raise FleetError(
        f"{f'{attempt.error} ' if attempt.error else ''}{claim.claimed_by} claimed {claim.offering} at "
        f"{claim.claimed_at} (claim {claim.token}), but EC2 shows no such purchase.{known} It may have been paid for, "
        "so nothing more is bought. Wait 15 minutes and run again. If this message returns, a person must settle it: "
        f"make sure that no run is still going, and look in CloudTrail for a successful {event} of "
        f"{claim.offering_id} in {aws}. If there is one, ask AWS Support. "
        f"Only if there is none, release the claim: {_delete_command(aws, claim)}"
    )
