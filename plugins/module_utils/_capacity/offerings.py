"""Finds the available blocks, and chooses one."""

from __future__ import annotations

import re
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from decimal import Decimal, InvalidOperation
from typing import Any

from .._aws import instance_types
from .._aws.session import Aws, Reply, ignoring
from .._host import times
from .._host.errors import FleetError, Refusal

MAX_INSTANCES = 64
SOLD_AHEAD = timedelta(weeks=8)
DAYS_SOLD: tuple[int, ...] = (*range(1, 15), *range(21, 183, 7))
ARGUMENTS: dict[str, dict[str, Any]] = {
    "instance_type": {"type": "str"},
    "instance_count": {"type": "int"},
    "duration_hours": {"type": "int"},
    "start_after": {"type": "str"},
    "start_before": {"type": "str"},
    "availability_zone": {"type": "str"},
}
TERMS = ("instance_type", "instance_count", "availability_zone", "start_date", "end_date", "total_price", "currency")


@dataclass(frozen=True)
class Search:
    instance_type: str | None = None
    count: int | None = None
    hours: int | None = None
    start_after: datetime | None = None
    start_before: datetime | None = None
    # Empty is any.
    zones: tuple[str, ...] = ()

    @staticmethod
    def of(options: Mapping[str, Any]) -> Search:
        count, hours, zone = options["instance_count"], options["duration_hours"], options["availability_zone"]
        if count is not None and not 1 <= count <= MAX_INSTANCES:
            raise Refusal(f"instance_count is {count}. A Capacity Block holds 1 to {MAX_INSTANCES} instances.")
        if hours is not None and hours / 24 not in DAYS_SOLD:
            nearest = 24 * min(DAYS_SOLD, key=lambda days: abs(days * 24 - hours))
            raise Refusal(
                f"duration_hours is {hours}. EC2 sells whole days up to 14, then whole weeks up to 26: "
                f"the nearest is {nearest}."
            )
        after, before = (
            times.moment(options[key], key) if options[key] else None for key in ("start_after", "start_before")
        )
        if after and before and after > before:
            raise Refusal(f"start_after ({times.iso(after)}) is later than start_before ({times.iso(before)}).")
        return Search(options["instance_type"], count, hours, after, before, (zone,) if zone else ())

    def admits(self, zone: str, start: datetime) -> bool:
        is_in_window = (self.start_after or start) <= start <= (self.start_before or start)
        return is_in_window and (not self.zones or zone in self.zones)

    def likely_start_after(self, now: datetime) -> datetime | None:
        """The same day a year later, if start_after has passed and EC2 sells blocks for that day now."""
        after = self.start_after
        if not after or after >= now:
            return None
        # 29 February has no next year.
        later = after.replace(year=after.year + 1, day=min(after.day, 28) if after.month == 2 else after.day)
        latest = min(now + SOLD_AHEAD, self.start_before or now + SOLD_AHEAD)
        return later if now - timedelta(days=1) < later <= latest else None

    def refuse_wrong_year(self, now: datetime) -> None:
        if likely := self.likely_start_after(now):
            raise Refusal(
                f"start_after ({times.iso(self.start_after)}) has passed, and may be meant as {times.iso(likely)}. "
                "Nothing was bought. Correct the year, or leave start_after out for a block that starts at any time."
            )

    def past_start_warnings(self, now: datetime) -> list[str]:
        # A date alone is a midnight, so today's has always passed.
        if not self.start_after or now - self.start_after < timedelta(days=1):
            return []
        likely = self.likely_start_after(now)
        hint = f" It may be meant as {times.iso(likely)}." if likely else ""
        return [f"start_after ({times.iso(self.start_after)}) has passed, so a block may start at once.{hint}"]

    def is_met_by(self, offer: Offering) -> bool:
        # A block that starts today may be shorter than asked, and would win on price for that reason alone.
        same_instances = (offer.instance_type, offer.count) == (self.instance_type, self.count)
        return same_instances and offer.hours >= (self.hours or 0)


@dataclass(frozen=True)
class Offering:
    """A block, or an extension of one."""

    id: str
    instance_type: str
    count: int
    zone: str
    start: datetime
    end: datetime
    price: Decimal
    currency: str = "USD"
    gpus_each: int = 0

    @property
    def hours(self) -> float:
        return times.hours(self.start, self.end)

    def cost_of(self, hours: float) -> str:
        return f"{float(self.price) * hours / self.hours:,.2f} {self.currency}"

    @property
    def summary(self) -> str:
        return (
            f"{self.count} x {self.instance_type} in {self.zone} from {times.iso(self.start)} to {times.iso(self.end)} "
            f"for {self.price:,.2f} {self.currency}"
        )

    @staticmethod
    def of_summary(text: str) -> Offering | None:
        """A claim stores the offer in this form alone."""
        found = re.fullmatch(r"(\d+) x (\S+) in (\S+) from (\S+) to (\S+) for ([\d,]+\.\d\d) (\w+)", text)
        if not found:
            return None
        start, end = (times.moment(found[at], "A claim's date") for at in (4, 5))
        return Offering("", found[2], int(found[1]), found[3], start, end, Decimal(found[6].replace(",", "")), found[7])

    def as_dict(self) -> dict[str, object]:
        per_instance_hour = float(self.price) / self.hours / self.count
        return {
            "offering_id": self.id,
            "instance_type": self.instance_type,
            "instance_count": self.count,
            "availability_zone": self.zone,
            "start_date": times.iso(self.start),
            "end_date": times.iso(self.end),
            "duration_hours": round(self.hours, 2),
            "total_price": float(self.price),
            "currency": self.currency,
            "price_per_instance_hour": round(per_instance_hour, 4),
            "price_per_gpu_hour": round(per_instance_hour / self.gpus_each, 4) if self.gpus_each else None,
        }


def money(text: object, what: str) -> Decimal:
    try:
        amount = Decimal(str(text))
        if amount.is_finite() and amount >= 0:
            return amount
    except InvalidOperation:
        pass
    raise Refusal(f"{what} is {str(text)[:40]!r}. It must be a plain amount, such as 25000 or 25000.50.")


def _offered(aws: Aws, action: str, key: str, **arguments: Any) -> list[Reply]:
    # EC2's own limit on searches, which boto3 does not take for throttling.
    for pause in (1, 3, 0):
        with ignoring("CapacityBlockDescribeLimitExceeded"):
            return aws.items(action, key, **arguments)
        time.sleep(pause)
    raise FleetError(
        "EC2 would not search (CapacityBlockDescribeLimitExceeded). That does not mean there are no offers: "
        "either this account searched too often, so wait, or its Capacity Block quota for the type is zero."
    )


def _parse(found: Reply, prefix: str, gpus_each: int) -> Offering:
    return Offering(
        id=found[f"{prefix or 'CapacityBlock'}OfferingId"],
        instance_type=found["InstanceType"],
        count=found["InstanceCount"],
        zone=found["AvailabilityZone"],
        start=found[f"{prefix}StartDate"],
        end=found[f"{prefix}EndDate"],
        price=money(found.get("UpfrontFee"), "EC2's price"),
        currency=found["CurrencyCode"],
        gpus_each=gpus_each,
    )


@dataclass(frozen=True)
class Offers:
    """The offers that start within the requested window, cheapest first."""

    in_zone: list[Offering]
    elsewhere: list[Offering]

    def better_elsewhere(self, search: Search) -> str:
        """A sentence with the best offer of each other zone that beats those in the zone, or nothing."""
        cheaper_than = min((offer.price for offer in self.in_zone if search.is_met_by(offer)), default=None)
        best: dict[str, Offering] = {}
        for offer in filter(search.is_met_by, self.elsewhere):
            if cheaper_than is None or offer.price < cheaper_than:
                best.setdefault(offer.zone, offer)
        if not best:
            return ""
        return (
            f"Outside {' and '.join(search.zones)}, EC2 {'offers' if cheaper_than is None else 'is cheaper, with'} "
            f"{'; '.join(offer.summary for offer in best.values())}. That takes another availability_zone, and for a "
            "queue a subnet there in pcluster_capacity_subnet_id."
        )


def of_blocks(aws: Aws, search: Search) -> Offers:
    if not (search.instance_type and search.count and search.hours):
        raise Refusal("Finding a block to buy needs instance_type, instance_count and duration_hours.")
    if search.start_before and search.start_before < times.now():
        raise Refusal(f"start_before ({times.iso(search.start_before)}) has passed.")
    gpus_each = instance_types.describe(aws, search.instance_type).gpus
    found = _offered(
        aws,
        "ec2:DescribeCapacityBlockOfferings",
        "CapacityBlockOfferings",
        InstanceType=search.instance_type,
        InstanceCount=search.count,
        CapacityDurationHours=search.hours,
        StartDateRange=search.start_after if search.start_after and search.start_after > times.now() else None,
        # EC2 bounds the end, not the start, and a block that starts today may run up to a day longer than asked.
        EndDateRange=search.start_before and search.start_before + timedelta(hours=search.hours + 24),
    )
    # An offering of several segments would be several reservations.
    whole = [_parse(item, "", gpus_each) for item in found if len(item.get("CapacityBlockOfferingSegments", ())) < 2]
    anywhere = replace(search, zones=())
    timely = sorted((o for o in whole if anywhere.admits(o.zone, o.start)), key=lambda o: (o.price, o.start))
    in_zone = [offer for offer in timely if search.admits(offer.zone, offer.start)]
    return Offers(in_zone, [offer for offer in timely if offer not in in_zone])


def of_extensions(aws: Aws, reservation_id: str, instance_type: str, hours: int) -> list[Offering]:
    gpus_each = instance_types.describe(aws, instance_type).gpus
    found = _offered(
        aws,
        "ec2:DescribeCapacityBlockExtensionOfferings",
        "CapacityBlockExtensionOfferings",
        CapacityReservationId=reservation_id,
        CapacityBlockExtensionDurationHours=hours,
    )
    return [_parse(item, "CapacityBlockExtension", gpus_each) for item in found]


def affordable(offers: Sequence[Offering], limit: Decimal | None, prefer: str = "cheapest") -> Offering:
    cheapest = min(offers, key=lambda offer: (offer.price, offer.start))
    if limit is None:
        raise Refusal(f"Nothing is bought without max_total_price. The cheapest offer is {cheapest.summary}.")
    if cheapest.price > limit:
        raise Refusal(f"No offer is within max_total_price ({limit:,.2f}). The cheapest is {cheapest.summary}.")
    if prefer == "cheapest":
        return cheapest
    return min((offer for offer in offers if offer.price <= limit), key=lambda offer: (offer.start, offer.price))


def choose(offers: Sequence[Offering], search: Search, limit: Decimal | None, prefer: str) -> Offering:
    fitting = [offer for offer in offers if search.is_met_by(offer)]
    if not fitting:
        where = f" in {' or '.join(search.zones)}" if search.zones else ""
        other = f" It has only {offers[0].summary}." if offers else ""
        raise Refusal(
            f"EC2 offers no block of {search.count} x {search.instance_type} for {search.hours} hours{where} that "
            f"starts when asked.{other} Try other dates, fewer instances or a shorter time."
        )
    return affordable(fitting, limit, prefer)


@dataclass(frozen=True)
class Approval:
    """Limits a payment to the offer that a person approved."""

    # None allows no payment.
    offer: Offering | None

    @staticmethod
    def of(shown: Mapping[str, Any]) -> Approval:
        """From what `Offering.as_dict` gave."""
        if not shown:
            return Approval(None)
        if missing := [term for term in TERMS if shown.get(term) in (None, "")]:
            raise Refusal(f"approved_offering lacks {', '.join(missing)}. Give it as check mode returned it.")
        if not str(shown["instance_count"]).isdecimal():
            raise Refusal("The instance_count of approved_offering must be a whole number.")
        return Approval(
            Offering(
                id="",
                instance_type=shown["instance_type"],
                count=int(shown["instance_count"]),
                zone=shown["availability_zone"],
                start=times.moment(str(shown["start_date"]), "The start_date of approved_offering"),
                end=times.moment(str(shown["end_date"]), "The end_date of approved_offering"),
                price=money(shown["total_price"], "The total_price of approved_offering"),
                currency=shown["currency"],
            )
        )

    def among(self, offers: Sequence[Offering]) -> list[Offering]:
        """EC2 gives an offer a new id at each search, so it is known by its terms."""
        approved = self.offer
        if not approved:
            raise Refusal("This needs a payment, and none was approved. Nothing was bought.")
        same = [offer for offer in offers if replace(offer, id="", price=approved.price, gpus_each=0) == approved]
        if within_price := [offer for offer in same if offer.price <= approved.price]:
            return within_price
        now = f"now costs {min(offer.price for offer in same):,.2f}" if same else "is not available for this request"
        raise Refusal(f"What was approved, {approved.summary}, {now}. Nothing was bought: ask for a new approval.")
