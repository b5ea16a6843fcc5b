import pytest

from tests.support.on_cloud import later

MODULE, INFO = "ec2_capacity_reservation", "ec2_capacity_reservation_info"
NEW = {"name": "infer", "instance_type": "g5.12xlarge", "instance_count": 4, "availability_zone": "us-east-1a"}


def test_create_change_and_cancel(cloud):
    assert cloud.run(MODULE, check=True, **NEW)["diff"]["after"]["instance_count"] == 4
    assert cloud.sold() == {}
    made = cloud.run(MODULE, **NEW, tags={"team": "a", "cost": 7})
    assert (made["changed"], made["account_id"], made["region"]) == (True, "123456789012", "us-east-1")
    assert made["capacity_reservation"]["state"] == "active"
    assert not cloud.run(MODULE, **NEW)["changed"]

    end = later(days=3)
    change = {"name": "infer", "instance_count": 6, "end_date": end, "tags": {"team": "b"}, "purge_tags": True}
    assert cloud.run(MODULE, check=True, **change)["changed"]
    diff = cloud.run(MODULE, **change)["diff"]
    assert (diff["before"]["instance_count"], diff["after"]["instance_count"]) == (4, 6)
    assert not cloud.run(MODULE, **change)["changed"]
    [found] = cloud.run(INFO, name="infer")["capacity_reservations"]
    assert (found["instance_count"], found["end_date"], found["tags"]) == (6, end, {"Name": "infer", "team": "b"})
    assert cloud.run(MODULE, name="infer", end_date="never")["changed"]
    assert cloud.run(INFO)["capacity_reservations"][0]["end_date"] is None

    assert cloud.run(MODULE, check=True, name="infer", state="absent")["changed"]
    assert cloud.run(MODULE, name="infer", state="absent")["changed"]
    assert not cloud.run(MODULE, name="infer", state="absent")["changed"]
    assert cloud.run(MODULE, **NEW)["changed"]
    assert [found["State"] for found in cloud.sold().values()] == ["cancelled", "active"]


def test_a_lost_reply_and_late_tags_make_one_reservation(cloud):
    cloud.set(tags_late=60, faults=[{"action": "ec2:CreateCapacityReservation", "takes_effect": True}])
    request = {**NEW, "name": "late"}
    ids = {cloud.run(MODULE, **request)["capacity_reservation"]["capacity_reservation_id"] for _ in range(2)}
    cloud.fail(MODULE, "created lately with other values", **{**request, "instance_count": 5})
    assert ids == set(cloud.sold())
    assert len(ids) == 1


def test_a_cancelled_one_that_is_not_shown_by_name_does_not_pass_for_the_new_one(cloud):
    cloud.set(tags_late=60)
    first = cloud.run(MODULE, **{**NEW, "name": "again"})["capacity_reservation"]["capacity_reservation_id"]
    cloud.run(MODULE, reservation_id=first, state="absent")
    assert cloud.run(MODULE, **{**NEW, "name": "again"})["capacity_reservation"]["state"] == "active"


def test_one_that_ec2_does_not_grant_fails(cloud):
    cloud.set(payment="fails")
    assert cloud.fail(MODULE, "did not grant cr-.* failed", **{**NEW, "name": "denied"})["capacity_reservation"]


COMMITTED = {"CommitmentInfo": {"CommittedInstanceCount": 2, "CommitmentEndDate": later(days=9)}}


@pytest.mark.parametrize(
    ("existing", "request_", "saying"),
    [
        ({}, {"instance_type": "g5.xlarge"}, "cannot change that to g5.xlarge.*not replaced"),
        ({}, {"availability_zone": "us-east-1b"}, "availability_zone us-east-1a"),
        ({}, {"platform": "Windows"}, "platform Linux/UNIX"),
        ({}, {"end_date": "2020-01-01"}, "has passed"),
        ({}, {"end_date": "01/02/2027"}, "Write it as 2027-01-31"),
        ({}, {"tags": {"aws:x": "y"}}, "reserved prefix"),
        ({"used": 1}, {"instance_match_criteria": "targeted"}, "only while it is unused"),
        ({"StartDate": later(days=9)}, {"instance_count": 3}, "scheduled.*only its tags"),
        ({"StartDate": later(days=9)}, {"state": "absent"}, "cancelling it is charged"),
        (COMMITTED, {"instance_count": 1}, "committed to 2 instances"),
        (COMMITTED, {"state": "absent"}, "cancelling it is charged"),
        ({"ReservationType": "capacity-block"}, {"instance_count": 3}, "Capacity Block, which cannot be changed"),
        ({"ReservationType": "capacity-block"}, {"state": "absent"}, "cannot be cancelled"),
    ],
)
def test_what_ec2_cannot_do_is_refused(cloud, existing, request_, saying):
    cloud.add_reservation("x", **existing)
    cloud.refuse(MODULE, saying, name="x", **request_)


def test_too_many_is_refused_before_any_call(cloud):
    cloud.fail(MODULE, "1 to 1000", **{**NEW, "instance_count": 1001})
    assert cloud.ask("calls") == []


def test_two_of_one_name_are_refused(cloud):
    ids = sorted(cloud.add_reservation("x") for _ in range(2))
    cloud.refuse(MODULE, ", ".join(ids), name="x", state="absent")


def test_info_gives_the_true_size_use_and_time_left(cloud):
    cloud.add_reservation("plain", used=1)
    cloud.add_block("soon", starts=24, ends=48, TotalInstanceCount=8)
    cloud.add_block("ultra", starts=-24, ends=2, InstanceType="p6e-gb200.36xlarge", used=2)
    cloud.add_block("over", starts=-48, ends=-24)
    found = {item["name"]: item for item in cloud.run(INFO)["capacity_reservations"]}
    keys = ("reservation_type", "state", "instance_count", "used_instance_count", "available_instance_count")
    assert {name: tuple(item[key] for key in keys) for name, item in found.items()} == {
        "plain": ("default", "active", 2, 1, 1),
        "soon": ("capacity-block", "scheduled", 8, 0, 0),
        "ultra": ("capacity-block", "active", 2, 2, 0),
        "over": ("capacity-block", "expired", 2, 0, 0),
    }
    left = {name: item["seconds_left"] for name, item in found.items()}
    assert left == {
        "plain": None,
        "soon": pytest.approx(47.5 * 3600, abs=30),
        "ultra": pytest.approx(3600, abs=30),
        "over": 0,
    }
    live = cloud.run(INFO, reservation_type="capacity-block", state=["active", "scheduled"])["capacity_reservations"]
    assert [item["name"] for item in live] == ["ultra", "soon"]
    assert cloud.run(INFO, reservation_id="cr-0123")["capacity_reservations"] == []
