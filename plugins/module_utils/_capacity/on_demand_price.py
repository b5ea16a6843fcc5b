"""What an on-demand reservation costs: the on-demand list price, whether it is used or not."""

from __future__ import annotations

import json
from dataclasses import dataclass
from decimal import Decimal

from .._aws.session import Aws
from .._host.errors import FleetError
from .reservations import LINUX, Reservation

# As AWS's own calculator counts a month.
HOURS_A_MONTH = 730
# The price list has endpoints in three regions only, and each knows the prices of all.
PRICE_LIST_REGION = "us-east-1"
SYSTEMS = {
    LINUX: "Linux",
    "Red Hat Enterprise Linux": "RHEL",
    "SUSE Linux": "SUSE",
    "Ubuntu Pro": "Ubuntu Pro",
    "Windows": "Windows",
}


@dataclass(frozen=True)
class Cost:
    """In USD."""

    per_instance_hour: Decimal
    count: int

    @property
    def per_month(self) -> Decimal:
        return self.per_instance_hour * self.count * HOURS_A_MONTH

    def as_dict(self) -> dict[str, object]:
        return {
            "price_per_instance_hour": float(self.per_instance_hour),
            "monthly_cost": float(round(self.per_month, 2)),
            "currency": "USD",
        }


def _hourly_prices(product: str) -> set[Decimal]:
    terms = json.loads(product)["terms"].get("OnDemand", {})
    dimensions = [dimension for term in terms.values() for dimension in term["priceDimensions"].values()]
    return {Decimal(dimension["pricePerUnit"]["USD"]) for dimension in dimensions if dimension["unit"] == "Hrs"}


def cost_of(aws: Aws, reservation: Reservation) -> Cost:
    """Raises FleetError, with the cause, where the price is unknown."""
    if reservation.platform not in SYSTEMS:
        raise FleetError(f"The price of the platform {reservation.platform} is not looked up.")
    terms = {
        "instanceType": reservation.instance_type,
        "regionCode": aws.region,
        "operatingSystem": SYSTEMS[reservation.platform],
        "licenseModel": "No License required",
        "tenancy": "Dedicated" if reservation.tenancy == "dedicated" else "Shared",
        "preInstalledSw": "NA",
        "capacitystatus": "Used",
        # Without this, the type's Capacity Block product matches too, at 0.00.
        "marketoption": "OnDemand",
    }
    products = aws.in_region(PRICE_LIST_REGION).items(
        "pricing:GetProducts",
        "PriceList",
        ServiceCode="AmazonEC2",
        Filters=[{"Type": "TERM_MATCH", "Field": field, "Value": value} for field, value in terms.items()],
    )
    try:
        prices = {price for product in products for price in _hourly_prices(str(product)) if price > 0}
    except (ValueError, LookupError, TypeError, ArithmeticError) as error:
        raise FleetError(f"AWS's price list could not be read: {error!r}.") from error
    if len(prices) != 1:
        how_many = "several on-demand prices" if prices else "no on-demand price"
        raise FleetError(f"AWS's price list has {how_many} for {reservation.instance_type} in {aws.region}.")
    return Cost(prices.pop(), reservation.size)
