import json

import pytest

from tests.support.on_cloud import later

MODULE = "ec2_capacity_block"
SEARCH = {"instance_type": "p5.48xlarge", "instance_count": 2, "duration_hours": 48}
BUY = {"name": "llm", **SEARCH, "max_total_price": 5000}


def test_offers_come_cheapest_first_with_the_price_per_gpu_hour(cloud):
    def offers(**narrowing):
        return cloud.run("ec2_capacity_block_offering_info", **SEARCH, **narrowing)["offerings"]

    assert [(offer["total_price"], offer["duration_hours"], offer["price_per_gpu_hour"]) for offer in offers()][:3] == [
        (1728, 24, 4.5),
        (2688, 48, 3.5),
        (2880, 48, 3.75),
    ]
    day = later(days=20)[:10]
    [only] = offers(start_after=day, start_before=f"{day}T23:00:00+02:00", availability_zone="us-east-1a")
    assert only["start_date"] == f"{day}T11:30:00Z"


def test_a_refused_search_is_not_taken_for_no_offers(cloud, monkeypatch):
    monkeypatch.setattr("time.sleep", lambda _: None)
    limited = {"action": "ec2:DescribeCapacityBlockOfferings", "code": "CapacityBlockDescribeLimitExceeded"}
    cloud.set(faults=[{**limited, "times": 2}])
    assert cloud.run("ec2_capacity_block_offering_info", **SEARCH)["offerings"]
    cloud.set(faults=[{**limited, "times": 9}])
    cloud.refuse(MODULE, "does not mean there are no offers", **BUY)


def test_check_mode_shows_what_is_then_bought_once(cloud):
    preview = cloud.run(MODULE, check=True, **BUY)
    assert (preview["changed"], cloud.sold(), cloud.parameters()) == (True, {}, {})
    bought = cloud.run(MODULE, **BUY, tags={"team": "a"})
    assert {**bought["offering"], "offering_id": None} == {**preview["offering"], "offering_id": None}
    # Not the cheaper one of half the length.
    assert (bought["offering"]["total_price"], bought["offering"]["duration_hours"]) == (2688, 48)
    block = bought["capacity_reservation"]
    assert (block["state"], block["instance_count"], bought["account_id"]) == ("scheduled", 2, "123456789012")
    claim = json.loads(cloud.parameters()["/gpufleet/capacity-blocks/llm/1"])
    assert (claim["token"], claim["reservation_id"]) == (
        block["tags"]["gpufleet:claim"],
        block["capacity_reservation_id"],
    )
    for again in (BUY, {"name": "llm"}, {**BUY, "buy_again": True}):
        assert not cloud.run(MODULE, **again)["changed"]
    assert list(cloud.sold()) == [block["capacity_reservation_id"]]


@pytest.mark.parametrize(
    ("options", "price"),
    [
        ({"prefer": "earliest"}, 3456),
        ({"prefer": "earliest", "max_total_price": "3455.99"}, 2688),
        ({"availability_zone": "us-east-1a", "max_total_price": 3072}, 3072),
    ],
)
def test_the_choice(cloud, options, price):
    assert cloud.run(MODULE, check=True, **{**BUY, **options})["offering"]["total_price"] == price


@pytest.mark.parametrize(
    ("options", "saying"),
    [
        ({"max_total_price": None}, "Nothing is bought without max_total_price.*2,688.00 USD"),
        ({"max_total_price": 2687.99}, "No offer is within"),
        ({"max_total_price": "5,000"}, "plain amount"),
        ({"max_total_price": "inf"}, "plain amount"),
        ({"max_total_price": True}, "plain amount"),
        ({"duration_hours": 400}, "the nearest is 336"),
        ({"instance_count": 65}, "1 to 64"),
        ({"instance_type": None}, "needs instance_type"),
        ({"availability_zone": "us-east-1c"}, "offers no block.* in us-east-1c"),
        ({"start_before": "2020-01-01"}, "has passed"),
        ({"extend_to": later(days=30)}, "before extend_to"),
        ({"name": ""}, "needs a name"),
    ],
)
def test_refusals_spend_and_claim_nothing(cloud, options, saying):
    cloud.refuse(MODULE, saying, **{key: value for key, value in {**BUY, **options}.items() if value is not None})


def test_a_block_from_the_console_is_adopted_and_must_fit(cloud):
    cloud.add_reservation("llm")
    block = cloud.add_block("llm")
    adopted = cloud.run(MODULE, **BUY)
    assert (adopted["changed"], adopted["capacity_reservation"]["capacity_reservation_id"]) == (False, block)
    cloud.refuse(MODULE, "instance count 2, not 4", **{**BUY, "instance_count": 4})
    unnamed = cloud.add_block()
    assert cloud.run(MODULE, reservation_id=unnamed, name="other")["changed"]
    assert cloud.run(MODULE, name="other")["capacity_reservation"]["capacity_reservation_id"] == unnamed


def test_a_renamed_block_is_still_the_one(cloud):
    block = cloud.run(MODULE, **BUY)["capacity_reservation"]["capacity_reservation_id"]
    cloud.client("ec2").delete_tags(Resources=[block], Tags=[{"Key": "Name"}, {"Key": "gpufleet:claim"}])
    assert cloud.run(MODULE, **BUY)["capacity_reservation"]["name"] == "llm"
    assert list(cloud.sold()) == [block]


def test_any_text_is_a_name(cloud):
    for name in ("LLM run/2 ü", "LLM run/2 é", "LLM run/2 ü"):
        assert cloud.run(MODULE, **{**BUY, "name": name})["capacity_reservation"]["name"] == name
    assert len(cloud.sold()) == 2


def test_an_ended_block_is_bought_again_only_when_told(cloud):
    first = cloud.run(MODULE, **BUY)["capacity_reservation"]["capacity_reservation_id"]
    cloud.ask("start_blocks")
    cloud.ask("end_blocks")
    cloud.refuse(MODULE, f"{first} is expired.*buy_again", **BUY)
    results = cloud.together(MODULE, *[{**BUY, "buy_again": True}] * 2)
    assert sorted(result["changed"] for result in results) == [False, True]
    assert len(cloud.sold()) == 2


def test_the_claim_remembers_a_block_that_ec2_has_forgotten(cloud):
    claim = {
        "format": 1,
        "token": "t",
        "claimed_at": "2026-01-01T00:00:00Z",
        "claimed_by": "arn",
        "offering_id": "cb-1",
    }
    claim |= {"offering": "2 x p5", "end_date": "2026-02-01T11:30:00Z", "reservation_id": "cr-01"}
    cloud.client("ssm").put_parameter(Name="/gpufleet/capacity-blocks/llm/1", Value=json.dumps(claim), Type="String")
    cloud.refuse(MODULE, "cr-01 ended 2026-02-01", **BUY)
    assert cloud.run(MODULE, **BUY, buy_again=True)["changed"]


@pytest.mark.parametrize("value", ["held by hand", '{"format": 2}'])
def test_a_claim_that_cannot_be_read_stops_the_run(cloud, value):
    cloud.client("ssm").put_parameter(Name="/gpufleet/capacity-blocks/llm/1", Value=value, Type="String")
    cloud.refuse(MODULE, "not a record of format 1", **BUY)


@pytest.mark.parametrize(("payment", "saying"), [("fails", "payment-failed"), ("hangs", "still payment-pending")])
def test_a_failure_after_the_purchase_carries_the_id(cloud, payment, saying):
    cloud.set(payment=payment)
    result = cloud.fail(MODULE, saying, **BUY, wait_timeout=1)
    [block] = cloud.sold()
    assert (result["changed"], result["capacity_reservation"]["capacity_reservation_id"]) == (True, block)
    assert block in result["msg"]
    cloud.refuse(MODULE, saying, **BUY, wait_timeout=0)


def test_it_waits_until_ec2_shows_the_size_that_pcluster_will_ask_for(cloud):
    cloud.set(shown_late=0.5, tags_late=2)
    block = cloud.run(MODULE, **BUY)["capacity_reservation"]["capacity_reservation_id"]
    [shown] = cloud.run("ec2_capacity_reservation_info", reservation_id=block)["capacity_reservations"]
    assert shown["instance_count"] == 2


def test_extend(cloud):
    block = cloud.add_block("llm", ends=48)
    extend = {"name": "llm", "extend_to": later(hours=80)}
    cloud.refuse(MODULE, "Nothing is bought without", **extend)
    cloud.refuse(MODULE, "No offer is within", **extend, max_total_price=3000)
    assert cloud.run(MODULE, check=True, **extend, max_total_price=3072)["offering"]["duration_hours"] == 48
    extended = cloud.run(MODULE, **extend, max_total_price=3072)
    assert extended["capacity_reservation"]["seconds_left"] == pytest.approx(95.5 * 3600, abs=60)
    assert not cloud.run(MODULE, **extend)["changed"]
    assert cloud.run(MODULE, reservation_id=block, extend_to=later(hours=100), max_total_price=1536)["changed"]
    assert len(cloud.ask("sold")["extensions"]) == 2


def test_an_unpaid_extension_is_waited_for_and_a_failed_one_is_repeated_only_when_told(cloud):
    cloud.add_block("llm")
    extend = {"name": "llm", "extend_to": later(hours=60), "max_total_price": 9999, "wait_timeout": 1}
    cloud.set(payment="hangs")
    assert cloud.fail(MODULE, "still awaits its payment", **extend)["changed"]
    cloud.refuse(MODULE, "still awaits its payment", **extend)
    cloud.refuse(MODULE, "Run again once it is paid", **{**extend, "extend_to": later(hours=100)})
    cloud.set(payment="fails")
    cloud.refuse(MODULE, "payment for extending .* failed", **{**extend, "wait_timeout": 30})
    cloud.set(payment="succeeds")
    cloud.refuse(MODULE, "set buy_again", **extend)
    assert cloud.run(MODULE, **{**extend, "wait_timeout": 30}, buy_again=True)["changed"]
    statuses = [item["CapacityBlockExtensionStatus"] for item in cloud.ask("sold")["extensions"]]
    assert statuses == ["payment-failed", "payment-succeeded"]


@pytest.mark.parametrize(
    ("ends", "days", "saying"),
    [(0.9, 1, "until 1 hour before its end"), (57 * 24, 58, "from 56 days"), (24, 17, "Set extend_to to .* or ")],
)
def test_extensions_that_ec2_does_not_sell(cloud, ends, days, saying):
    cloud.add_block("llm", ends=ends)
    cloud.refuse(MODULE, saying, name="llm", extend_to=later(days=days), max_total_price=1e6)
