"""AWS's price list for EC2, which moto lacks. It knows two types in one region."""

from __future__ import annotations

import json

from lab.cloud.query import ApiError, Fields
from lab.settings import REGION

HOURLY_USD = {"p5.48xlarge": 55.04, "g5.12xlarge": 5.672}
USUAL = {
    "regionCode": REGION,
    "operatingSystem": "Linux",
    "licenseModel": "No License required",
    "tenancy": "Shared",
    "preInstalledSw": "NA",
    "capacitystatus": "Used",
    "marketoption": "OnDemand",
}
# As in the real list, a type has further products that differ in one attribute. Their prices are made up.
VARIANTS: tuple[tuple[dict[str, str], float], ...] = (
    ({"marketoption": "CapacityBlock"}, 0),
    ({"operatingSystem": "RHEL"}, 1.05),
    ({"tenancy": "Dedicated"}, 1.1),
    ({"preInstalledSw": "SQL Std"}, 1.5),
    ({"capacitystatus": "AllocatedCapacityReservation"}, 0),
    ({}, 1),
)


def _product(attributes: dict[str, str], price: float) -> str:
    dimension = {"unit": "Hrs", "beginRange": "0", "endRange": "Inf", "pricePerUnit": {"USD": f"{price:.10f}"}}
    terms = {"OnDemand": {"SKU.TERM": {"priceDimensions": {"SKU.TERM.RATE": dimension}}}}
    return json.dumps({"product": {"attributes": attributes}, "serviceCode": "AmazonEC2", "terms": terms})


def get_products(request: Fields) -> Fields:
    filters = request.get("Filters", [])
    if request["ServiceCode"] != "AmazonEC2" or any(item["Type"] != "TERM_MATCH" for item in filters):
        raise ApiError("InvalidParameterException", "The lab has only AmazonEC2 and TERM_MATCH.")
    products = [
        ({**USUAL, "instanceType": name, **changed}, price * factor)
        for name, price in HOURLY_USD.items()
        for changed, factor in VARIANTS
    ]
    matching = [found for found in products if all(found[0].get(item["Field"]) == item["Value"] for item in filters)]
    return {"FormatVersion": "aws_v1", "PriceList": [_product(*found) for found in matching]}
