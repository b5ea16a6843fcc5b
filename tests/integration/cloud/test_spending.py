"""What is refused, and what is said, before money is spent or paid capacity is left idle."""

import json

import pytest

from ansible_collections.gpufleet.cluster.plugins.module_utils._aws import records
from tests.support.configs import edited, on_block
from tests.support.on_cloud import later

BLOCK, ON_DEMAND, OFFERS = "ec2_capacity_block", "ec2_capacity_reservation", "ec2_capacity_block_offering_info"
SEARCH = {"instance_type": "p5.48xlarge", "instance_count": 2, "duration_hours": 48}
BUY = {**SEARCH, "max_total_price": 5000}
P5 = {"instance_type": "p5.48xlarge", "instance_count": 64, "availability_zone": "us-east-1a"}


def id_of(result):
    return result["capacity_reservation"]["capacity_reservation_id"]


def test_a_name_that_looks_the_same_buys_nothing(cloud):
    block = cloud.add_block("llm")
    for name in ("llm ", "LLM", "llm\u200b"):
        cloud.refuse(BLOCK, f"looks the same as 'llm', which is the block {block}", name=name, **BUY, buy_again=True)
    cloud.ask("end_blocks")
    cloud.refuse(BLOCK, "looks the same as 'llm', which is over", name="LLM", **BUY)
    assert cloud.run(BLOCK, name="LLM", **BUY, buy_again=True)["changed"]
    cloud.refuse(BLOCK, "looks the same as 'LLM', which is the block", name="llm", **BUY, buy_again=True)


def test_nor_does_it_while_ec2_does_not_show_the_first_block(cloud):
    cloud.set(shown_late=60)
    cloud.run(BLOCK, name="LLM ", **BUY, wait=False)
    cloud.refuse(BLOCK, "looks the same as 'LLM ', whose purchase began", name="llm", **BUY)


def test_two_spellings_at_once_buy_one_block_which_keeps_its_name(cloud):
    cloud.set(purchase_seconds=1)
    spellings = ("llm", "LLM", "llm ")
    results = cloud.together(BLOCK, *({"name": name, **BUY} for name in spellings))
    [winner] = [result["capacity_reservation"]["name"] for result in results if not result.get("failed")]
    assert sum("looks the same" in result.get("msg", "") for result in results) == 2
    [sold] = cloud.sold().values()
    assert {"Key": "Name", "Value": winner} in sold["Tags"]


def test_blocks_that_1_2_0_bought_under_alike_names_are_each_adopted(cloud):
    bought = {name: cloud.add_block(name) for name in ("llm", "llm ", "LLM")}
    for name, block in bought.items():
        claim = {"format": 1, "token": block, "claimed_at": later(days=-2), "claimed_by": "arn", "offering_id": "cb-1"}
        claim |= {"offering": "2 x p5", "end_date": later(days=2), "reservation_id": block}
        path = records.path("capacity-blocks", name, "1")
        cloud.client("ssm").put_parameter(Name=path, Value=json.dumps(claim), Type="String")
    results = {name: cloud.run(BLOCK, name=name, **BUY) for name in bought}
    assert {name: id_of(result) for name, result in results.items()} == bought
    assert [(result["changed"], result["warnings"]) for result in results.values()] == [(False, "")] * 3
    cloud.refuse(BLOCK, "looks the same", name="Llm", **BUY)


def test_an_on_demand_reservation_is_not_made_twice_either(cloud):
    cloud.set(tags_late=60)
    made = id_of(cloud.run(ON_DEMAND, name="serve", **P5))
    cloud.fail(ON_DEMAND, "created lately", name="Serve ", **P5)
    cloud.set(tags_late=0)
    cloud.refuse(ON_DEMAND, f"looks the same as 'serve', which is {made}", name="Serve ", **P5)
    assert "not cancelled, and is still billed" in cloud.run(ON_DEMAND, name="Serve ", state="absent")["warnings"]
    assert list(cloud.sold()) == [made]
    cloud.run(ON_DEMAND, name="serve", state="absent")
    assert cloud.run(ON_DEMAND, name="Serve ", **P5)["changed"]


def test_a_date_in_the_wrong_year_stops_only_a_purchase(cloud):
    slip = later(days=20 - 365)[:10]
    cloud.refuse(BLOCK, f"start_after .{slip}.* may be meant as", name="llm", **BUY, start_after=slip)
    assert "may be meant as" in cloud.run(OFFERS, **SEARCH, start_after=slip)["warnings"]
    assert "has passed" in cloud.run(BLOCK, name="llm", **BUY, start_after=later(days=-3))["warnings"]
    assert cloud.run(BLOCK, name="llm", **BUY, start_after=slip)["warnings"] == ""
    assert "extends nothing" in cloud.run(BLOCK, name="llm", extend_to=slip)["warnings"]


def test_other_zones_are_named(cloud):
    def zone(letter, **more):
        return {"name": "llm", **BUY, "availability_zone": f"us-east-1{letter}", **more}

    cloud.refuse(BLOCK, "Outside us-east-1c, EC2 offers .*us-east-1b.*2,688.00.*us-east-1a.*3,072.00", **zone("c"))
    cloud.refuse(
        BLOCK, "No offer is within.*is cheaper, with .*us-east-1b.*2,688.00", **zone("a", max_total_price=3000)
    )
    assert "is cheaper, with 2 x p5.48xlarge in us-east-1b" in cloud.run(BLOCK, check=True, **zone("a"))["warnings"]
    assert cloud.run(BLOCK, check=True, **zone("b"))["warnings"] == ""
    assert "us-east-1b" in cloud.run(OFFERS, **SEARCH, availability_zone="us-east-1c")["warnings"]


def test_a_purchase_or_extension_over_another_block_is_priced_and_not_refused(cloud):
    cloud.add_block("llm", ends=48)
    following = cloud.add_block("next", starts=72, ends=400)
    extended = cloud.run(BLOCK, name="llm", extend_to=later(hours=95), max_total_price=5000)
    assert extended["changed"]
    assert f"overlaps the block next ({following}, 2 x p5.48xlarge) for 24 hours" in extended["warnings"]
    assert "cost 1,53" in extended["warnings"]
    bought = cloud.run(BLOCK, name="other", **BUY, start_after=later(days=5))
    assert (bought["changed"], "for 48 hours" in bought["warnings"], "2,688.00 USD" in bought["warnings"]) == (
        True,
    ) * 3


def test_an_on_demand_reservation_has_a_cost_and_a_ceiling(cloud):
    plan = cloud.run(ON_DEMAND, check=True, name="big", **P5)
    assert plan["cost"] == {"price_per_instance_hour": 55.04, "monthly_cost": 2571468.8, "currency": "USD"}
    assert (plan["diff"]["after"]["monthly_cost"], "2,571,468.80 USD a month" in plan["warnings"]) == (2571468.8, True)
    cloud.refuse(ON_DEMAND, "2,571,468.80 USD a month.*over max_monthly_cost", name="big", **P5, max_monthly_cost=1e6)
    assert (
        cloud.run(ON_DEMAND, name="big", **P5, end_date=later(days=9), max_monthly_cost="2571468.80")["warnings"] == ""
    )
    assert not cloud.run(ON_DEMAND, name="big", **P5, max_monthly_cost=1)["changed"]
    for more in ({"instance_count": 65}, {"end_date": "never"}):
        cloud.refuse(ON_DEMAND, "over max_monthly_cost", name="big", **more, max_monthly_cost=2500000)
    shrunk = cloud.run(ON_DEMAND, name="big", instance_count=6, max_monthly_cost=1)
    assert "gives up 58 of its 64 x p5.48xlarge. EC2 may have no capacity" in shrunk["warnings"]
    assert (shrunk["capacity_reservation"]["instance_count"], shrunk["cost"]["monthly_cost"]) == (6, 241075.2)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"denied": ["pricing:GetProducts"]}, "lack the permission pricing:GetProducts"),
        ({"instance_type": "p5e.48xlarge"}, "no on-demand price"),
    ],
)
def test_an_unknown_price_is_never_zero(cloud, options, cause):
    request = {"name": cause, **P5, **options}
    cloud.refuse(ON_DEMAND, f"max_monthly_cost cannot be checked.*{cause}", **request, max_monthly_cost=1e9)
    made = cloud.run(ON_DEMAND, **request)
    assert (made["changed"], made["cost"], cause in made["warnings"]) == (True, None, True)


def test_a_cancelling_reservation_is_live(cloud):
    commitment = {"CommittedInstanceCount": 64, "CommitmentEndDate": (until := later(days=9))}
    winding_down = cloud.add_reservation("big", "cancelling", TotalInstanceCount=64, CommitmentInfo=commitment)
    for request in (P5, {"state": "absent"}):
        result = cloud.run(ON_DEMAND, name="big", **request)
        assert (result["changed"], id_of(result)) == (False, winding_down)
        assert f"still billed until {until}" in result["warnings"]
    assert result["capacity_reservation"]["seconds_left"] == pytest.approx(9 * 86400, abs=60)


def test_an_unavailable_block_is_said_to_be(cloud):
    block = cloud.add_block("llm", state="unavailable")
    for result in (cloud.run(BLOCK, name="llm", **BUY), cloud.run("ec2_capacity_reservation_info")):
        assert f"EC2 reports {block} as unavailable" in result["warnings"]
    assert list(cloud.sold()) == [block]


def test_stopping_a_fleet_names_what_stays_paid_for(cloud):
    block, ended, on_demand = cloud.add_block("llm"), cloud.add_block(starts=-48, ends=-1), cloud.add_reservation()
    edits = [on_block("a", block), on_block("b", ended), on_block("c", on_demand, capacity_type="ondemand")]
    text = edited(cloud.ask("ids")["config"], *edits).text + f"# was {(commented := cloud.add_block())}\n"
    cloud.ask("add_cluster", name="lab", config=text)
    stop = {"cluster_name": "lab", "state": "stopped", "allow_terminate": True}
    said = cloud.run("pcluster_fleet", check=True, **stop)["warnings"]
    assert [found in said for found in (block, on_demand, ended, commented)] == [True, True, False, False]
    stopped = cloud.run("pcluster_fleet", denied=["s3:GetObjectVersion"], **stop)
    assert (stopped["status"], "is unknown" in stopped["warnings"]) == ("STOPPED", True)
    assert block in cloud.run("pcluster_fleet", **stop)["warnings"]
