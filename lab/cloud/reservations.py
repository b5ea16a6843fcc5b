"""EC2's capacity reservations, which moto lacks."""

from __future__ import annotations

import secrets
import time
from dataclasses import dataclass, field
from datetime import datetime, timezone

from lab.cloud.knobs import Knobs
from lab.cloud.query import ApiError, Fields
from lab.settings import REGION

ACCOUNT = "123456789012"
SIZE_TAG = "aws:ec2capacityreservation:incrementalRequestedQuantity"


def now() -> datetime:
    return datetime.now(timezone.utc).replace(microsecond=0)


@dataclass
class Reservation:
    fields: Fields
    tags: dict[str, str]
    # None follows the dates.
    state: str | None = None
    used: int = 0
    made: float = field(default_factory=time.monotonic)

    @property
    def is_block(self) -> bool:
        return self.fields.get("ReservationType") == "capacity-block"

    @property
    def current_state(self) -> str:
        if self.state:
            return self.state
        if "EndDate" in self.fields and self.fields["EndDate"] <= now():
            return "expired"
        return "scheduled" if self.fields["StartDate"] > now() else "active"

    def describe(self, with_tags: bool = True) -> Fields:
        state, size = self.current_state, self.fields["TotalInstanceCount"]
        shown = 0 if self.is_block and state != "active" else size
        tags = {**self.tags, **({SIZE_TAG: str(size)} if self.is_block else {})} if with_tags else {}
        return {
            **self.fields,
            "State": state,
            "TotalInstanceCount": shown,
            "AvailableInstanceCount": max(0, shown - self.used),
            "Tags": [{"Key": key, "Value": value} for key, value in tags.items()],
        }


class Reservations:
    def __init__(self, knobs: Knobs) -> None:
        self.knobs = knobs
        self.all: dict[str, Reservation] = {}
        self._tokens: dict[str, tuple[Fields, Reservation]] = {}

    def page(self, request: Fields, key: str, items: list[Fields]) -> Fields:
        start = int(request.get("NextToken", 0))
        end = start + min(request.get("MaxResults", 1000), self.knobs.page_size)
        return {key: items[start:end], **({"NextToken": str(end)} if end < len(items) else {})}

    def add(self, fields: Fields, request: Fields, state: str | None) -> Reservation:
        name = f"cr-0{secrets.token_hex(8)}"
        arn = f"arn:aws:ec2:{REGION}:{ACCOUNT}:capacity-reservation/{name}"
        usual = {"OwnerId": ACCOUNT, "Tenancy": "default", "CreateDate": now(), "StartDate": now()}
        specified = [
            item for item in request.get("TagSpecifications", ()) if item["ResourceType"] == "capacity-reservation"
        ]
        tags = {tag["Key"]: tag["Value"] for item in specified for tag in item["Tags"]}
        self.all[name] = Reservation(
            {"CapacityReservationId": name, "CapacityReservationArn": arn, **usual, **fields}, tags, state
        )
        return self.all[name]

    def get(self, name: str) -> Reservation:
        found = self.all.get(name)
        if not found or time.monotonic() < found.made + self.knobs.shown_late:
            raise ApiError(
                "InvalidCapacityReservationId.NotFound", f"The Capacity Reservation ID '{name}' was not found"
            )
        return found

    def _changeable(self, request: Fields) -> Reservation:
        found = self.get(request["CapacityReservationId"])
        if found.is_block or found.current_state != "active":
            raise ApiError("IncorrectCapacityReservationState")
        return found

    def describe_capacity_reservations(self, request: Fields) -> Fields:
        if "Filters" in request:
            raise ApiError("InvalidParameterValue", "The lab has no filters.")
        shown = [found for found in self.all.values() if time.monotonic() >= found.made + self.knobs.shown_late]
        named = [self.get(name) for name in request.get("CapacityReservationIds", ())]
        described = [found.describe(time.monotonic() >= found.made + self.knobs.tags_late) for found in named or shown]
        return self.page(request, "CapacityReservations", described)

    def create_capacity_reservation(self, request: Fields) -> Fields:
        if (request.get("EndDateType") == "limited") != ("EndDate" in request) or request["InstanceCount"] > 1000:
            raise ApiError("InvalidParameterCombination")
        token = request.get("ClientToken") or secrets.token_hex()
        if len(token) > 64:
            raise ApiError("InvalidParameterValue", "ClientToken")
        if token not in self._tokens:
            fields = {
                key: request[key] for key in request.keys() - {"ClientToken", "InstanceCount", "TagSpecifications"}
            }
            self._tokens[token] = (
                request,
                self.add({**fields, "TotalInstanceCount": request["InstanceCount"]}, request, "pending"),
            )
        first, made = self._tokens[token]
        if first != request:
            raise ApiError("IdempotentParameterMismatch")
        return {"CapacityReservation": {**made.describe(), "State": "pending"}}

    def modify_capacity_reservation(self, request: Fields) -> Fields:
        fields = self._changeable(request).fields
        if request.get("EndDateType") == "unlimited":
            fields.pop("EndDate", None)
        fields.update(
            {key: request[key] for key in ("EndDate", "EndDateType", "InstanceMatchCriteria") if key in request}
        )
        fields["TotalInstanceCount"] = request.get("InstanceCount", fields["TotalInstanceCount"])
        return {"Return": True}

    def cancel_capacity_reservation(self, request: Fields) -> Fields:
        self._changeable(request).state = "cancelled"
        return {"Return": True}

    def create_tags(self, request: Fields) -> Fields:
        self.get(request["Resources"][0]).tags.update({tag["Key"]: tag.get("Value", "") for tag in request["Tags"]})
        return {}

    def delete_tags(self, request: Fields) -> Fields:
        for tag in request["Tags"]:
            self.get(request["Resources"][0]).tags.pop(tag["Key"], None)
        return {}

    def tick(self) -> None:
        """Grants what is pending."""
        for found in self.all.values():
            if found.state in ("pending", "payment-pending") and self.knobs.payment != "hangs":
                found.state = found.state.replace("pending", "failed") if self.knobs.payment == "fails" else None
