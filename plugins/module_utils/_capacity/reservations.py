"""Capacity reservations and Capacity Blocks, as EC2 describes them."""

from __future__ import annotations

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import datetime, timedelta

from .._aws.session import Aws, AwsError, Reply, poll_until, tag_list, tags_of
from .._host import times
from .._host.errors import FleetError, Refusal

ENDED = ("expired", "cancelled", "failed", "payment-failed", "unsupported")
UNDECIDED = ("pending", "payment-pending", "assessing")
# Until a block starts its count reads 0, and only this tag has its size.
SIZE_TAG = "aws:ec2capacityreservation:incrementalRequestedQuantity"
TYPE_TAG = "aws:ec2capacityreservation:capacityReservationType"
ULTRASERVERS = ("p6e-", "trn2u.")
LINUX = "Linux/UNIX"
RESERVED_TAGS = ("aws:", "gpufleet:")


@dataclass(frozen=True)
class Reservation:
    id: str
    state: str
    instance_type: str
    size: int
    zone: str
    is_block: bool = False
    used: int = 0
    platform: str = LINUX
    tenancy: str = "default"
    match_criteria: str = "open"
    placement_group_arn: str | None = None
    arn: str | None = None
    start: datetime | None = None
    end: datetime | None = None
    committed_until: datetime | None = None
    committed_size: int = 0
    tags: Mapping[str, str] = field(default_factory=dict)

    @property
    def name(self) -> str | None:
        return self.tags.get("Name")

    @property
    def label(self) -> str:
        return f"{self.name or 'with no name'} ({self.id or 'not bought yet'}, {self.size} x {self.instance_type})"

    @property
    def schedule(self) -> str:
        return (
            f"The block {self.label} runs in {self.zone} from {times.iso(self.start)} to {times.iso(self.end)}. "
            f"EC2 terminates its instances from {times.iso(self.termination)}."
        )

    @property
    def state_warnings(self) -> list[str]:
        """Warns of the states in which the reservation is paid for and may be unusable."""
        if self.state == "unavailable":
            return [
                f"EC2 reports {self.id} as unavailable, so its instances may not start although it is paid for. "
                "Ask AWS Support."
            ]
        if self.state == "cancelling":
            until = times.iso(self.committed_until) or "its commitment ends"
            return [f"{self.id} is cancelling, and is still billed until {until}."]
        return []

    @property
    def ended(self) -> bool:
        return self.state in ENDED

    @property
    def termination(self) -> datetime | None:
        """When EC2 begins to terminate a block's instances. Those of an on-demand reservation keep running."""
        notice = timedelta(minutes=60 if self.instance_type.startswith(ULTRASERVERS) else 30)
        return self.end - notice if self.is_block and self.end else None

    @property
    def seconds_left(self) -> int | None:
        if self.ended:
            return 0
        last = self.termination or self.end
        if self.state == "cancelling":
            last = self.committed_until or last
        return max(0, int((last - times.now()).total_seconds())) if last else None

    @property
    def undecided(self) -> bool:
        """Not granted or paid yet, or still without the tag that pcluster and we read a block's size from."""
        return self.state in UNDECIDED or (self.is_block and not self.size and not self.ended)

    @property
    def usable(self) -> bool:
        """Paid for, with time left."""
        return self.state not in UNDECIDED and self.seconds_left != 0

    def as_dict(self) -> dict[str, object]:
        return {
            "capacity_reservation_id": self.id or None,
            "capacity_reservation_arn": self.arn,
            "name": self.name,
            "reservation_type": "capacity-block" if self.is_block else "default",
            "state": self.state,
            "instance_type": self.instance_type,
            "instance_count": self.size,
            "used_instance_count": self.used,
            "available_instance_count": self.size - self.used if self.state == "active" else 0,
            "availability_zone": self.zone,
            "platform": self.platform,
            "tenancy": self.tenancy,
            "instance_match_criteria": self.match_criteria,
            "placement_group_arn": self.placement_group_arn,
            "start_date": times.iso(self.start),
            "end_date": times.iso(self.end),
            "termination_date": times.iso(self.termination),
            "seconds_left": self.seconds_left,
            "tags": dict(self.tags),
        }


def parse(described: Reply) -> Reservation:
    tags, total = tags_of(described), described.get("TotalInstanceCount", 0)
    is_block = described.get("ReservationType", tags.get(TYPE_TAG)) == "capacity-block"
    active, commitment = described["State"] in ("active", "cancelling"), described.get("CommitmentInfo", {})
    return Reservation(
        id=described["CapacityReservationId"],
        state=described["State"],
        instance_type=described["InstanceType"],
        size=total or int(tags.get(SIZE_TAG, 0)),
        zone=described.get("AvailabilityZone", ""),
        is_block=is_block,
        used=total - described.get("AvailableInstanceCount", total) if active else 0,
        platform=described.get("InstancePlatform", LINUX),
        tenancy=described.get("Tenancy", "default"),
        match_criteria=described.get("InstanceMatchCriteria", "open"),
        placement_group_arn=described.get("PlacementGroupArn"),
        arn=described.get("CapacityReservationArn"),
        start=described.get("StartDate"),
        end=described.get("EndDate") if is_block or described.get("EndDateType") != "unlimited" else None,
        committed_until=commitment.get("CommitmentEndDate"),
        committed_size=commitment.get("CommittedInstanceCount", 0),
        tags=tags,
    )


def check_id(reservation_id: str) -> str:
    if not re.fullmatch(r"cr-[0-9a-f]+", reservation_id):
        raise Refusal(f"{reservation_id[:80]!r} is not the id of a reservation, such as cr-0123456789abcdef0.")
    return reservation_id


def list_all(aws: Aws) -> list[Reservation]:
    """EC2 documents no filter on tags or on the kind of reservation."""
    return [parse(found) for found in aws.items("ec2:DescribeCapacityReservations", "CapacityReservations")]


def find(aws: Aws, reservation_id: str) -> Reservation | None:
    """None for one that EC2 has forgotten, or does not show yet."""
    ids = [check_id(reservation_id)]
    try:
        found = aws.items("ec2:DescribeCapacityReservations", "CapacityReservations", CapacityReservationIds=ids)
    except AwsError as error:
        if error.code == "InvalidCapacityReservationId.NotFound":
            return None
        raise
    return next(map(parse, found), None)


def get(aws: Aws, reservation_id: str) -> Reservation:
    if found := find(aws, reservation_id):
        return found
    raise Refusal(f"EC2 knows no reservation {reservation_id} in {aws.region}. It forgets those that ended long ago.")


def only(live: list[Reservation], name: str) -> Reservation | None:
    if len(live) > 1:
        ids = ", ".join(sorted(reservation.id for reservation in live))
        raise Refusal(f"{len(live)} reservations are named {name}: {ids}. Rename one, or give reservation_id.")
    return next(iter(live), None)


def await_decision(aws: Aws, reservation_id: str, timeout: float) -> Reservation:
    """Wait until EC2 shows it, and has granted or refused it."""
    found = poll_until(lambda: find(aws, reservation_id), timeout, lambda each: each and not each.undecided)
    if found and not found.undecided:
        return found
    state = "not shown by EC2" if not found else found.state if found.size else f"{found.state}, with no size shown,"
    raise FleetError(f"{reservation_id} is still {state} after {timeout:g} seconds. Run again to wait for it.")


def checked_tags(given: Mapping[str, object] | None, name: str | None) -> dict[str, str]:
    tags = {str(key): str(value) for key, value in (given or {}).items()}
    if name is not None and (not name.strip() or tags.setdefault("Name", name) != name):
        raise Refusal("name must not be empty, and is the tag Name: leave that out of tags.")
    if reserved := [key for key in tags if key.startswith(RESERVED_TAGS)]:
        raise Refusal(f"The tag {reserved[0]} has a reserved prefix.")
    return tags


def merged_tags(current: Reservation, tags: Mapping[str, str], purge: bool = False) -> dict[str, str]:
    kept = {
        key: value for key, value in current.tags.items() if not purge or key == "Name" or key.startswith(RESERVED_TAGS)
    }
    return {**kept, **tags}


def write_tags(aws: Aws, current: Reservation, wanted: Mapping[str, str]) -> None:
    if added := {key: value for key, value in wanted.items() if current.tags.get(key) != value}:
        aws.call("ec2:CreateTags", Resources=[current.id], Tags=tag_list(added))
    if removed := [{"Key": key} for key in current.tags if key not in wanted]:
        aws.call("ec2:DeleteTags", Resources=[current.id], Tags=removed)
