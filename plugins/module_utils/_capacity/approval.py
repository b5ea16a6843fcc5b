"""Limits a payment to the offer that a person approved."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from .._host import times
from .._host.errors import Refusal
from . import offerings
from .offerings import Offering

TERMS = ("instance_type", "instance_count", "availability_zone", "start_date", "end_date", "total_price", "currency")


@dataclass(frozen=True)
class Approval:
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
                price=offerings.money(shown["total_price"], "The total_price of approved_offering"),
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
