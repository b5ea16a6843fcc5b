"""A payment after an approval is for what check mode showed, or is not made."""

import pytest

from tests.support.on_cloud import later

MODULE = "ec2_capacity_block"
BLOCK = {
    "name": "llm",
    "instance_type": "p5.48xlarge",
    "instance_count": 2,
    "duration_hours": 48,
    "max_total_price": 9000,
    "start_after": later(days=3),
}
TERMS = ("availability_zone", "start_date", "end_date")


def shown(cloud, **request):
    return cloud.run(MODULE, check=True, **request)["offering"]


@pytest.mark.parametrize("dearer_by", [0, -100])
def test_the_approved_offer_is_bought_though_another_is_cheaper_and_only_once(cloud, dearer_by):
    approved = shown(cloud, **BLOCK, availability_zone="us-east-1a")
    assert shown(cloud, **BLOCK)["total_price"] < approved["total_price"]
    cloud.set(offers_dearer_by=dearer_by)
    bought = cloud.run(MODULE, **BLOCK, approved_offering=approved)
    assert [bought["capacity_reservation"][term] for term in TERMS] == [approved[term] for term in TERMS]
    assert bought["offering"]["total_price"] == approved["total_price"] + dearer_by
    assert not cloud.run(MODULE, **BLOCK, approved_offering=approved)["changed"]
    assert len(cloud.sold()) == 1


@pytest.mark.parametrize(
    ("market", "asked", "saying"),
    [
        ({"offers_dearer_by": 0.01}, {}, "for 2,688.00 USD, now costs 2,688.01"),
        ({"offers_start_hours_later": -1}, {}, "not available"),
        ({"offers_end_hours_later": 1}, {}, "not available"),
        ({}, {"availability_zone": "us-east-1a"}, "not available"),
        ({}, {"instance_count": 1}, "not available"),
        ({}, {"instance_type": "p4d.24xlarge"}, "not available"),
        ({}, {"max_total_price": 2000}, "No offer is within max_total_price"),
    ],
)
def test_a_change_after_the_approval_buys_nothing(cloud, market, asked, saying):
    approved = shown(cloud, **BLOCK)
    cloud.set(**market)
    cloud.refuse(MODULE, saying, **BLOCK | asked, approved_offering=approved)


@pytest.mark.parametrize(
    ("altered", "saying"),
    [
        ({"availability_zone": "us-east-1a"}, "not available"),
        ({"currency": "EUR"}, "not available"),
        ({"end_date": None, "total_price": ""}, "lacks end_date, total_price"),
        ({"instance_count": "two"}, "whole number"),
        ({"total_price": "nan"}, "plain amount"),
        ({"start_date": "soon"}, "start_date of approved_offering is 'soon'"),
    ],
)
def test_an_approval_of_something_else_or_a_malformed_one_buys_nothing(cloud, altered, saying):
    cloud.refuse(MODULE, saying, **BLOCK, approved_offering=shown(cloud, **BLOCK) | altered)


def test_an_approval_that_showed_no_payment_adopts_and_neither_buys_nor_extends(cloud):
    cloud.refuse(MODULE, "no payment was approved", **BLOCK, approved_offering={})
    cloud.add_block("llm")
    assert not cloud.run(MODULE, **BLOCK, approved_offering={})["changed"]
    cloud.refuse(MODULE, "none was approved", **BLOCK, extend_to=later(hours=60), approved_offering={})


def test_an_extension_is_held_to_its_approval(cloud):
    cloud.add_block("llm")
    request = {**BLOCK, "extend_to": later(hours=60)}
    approved = shown(cloud, **request)
    cloud.refuse(MODULE, "not available", **request | {"extend_to": later(hours=84)}, approved_offering=approved)
    cloud.set(offers_dearer_by=1)
    cloud.refuse(MODULE, "now costs", **request, approved_offering=approved)
    cloud.set(offers_dearer_by=0)
    extended = cloud.run(MODULE, **request, approved_offering=approved)
    assert extended["capacity_reservation"]["end_date"] == approved["end_date"]
