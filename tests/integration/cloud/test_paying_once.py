"""A fault or a kill at each AWS call, and runs at once."""

import re

import pytest

from tests.support.on_cloud import later

MODULE = "ec2_capacity_block"
FOREVER = 99
FAULTS = {
    "one reply is lost": {"takes_effect": True},
    "every reply is lost": {"takes_effect": True, "times": FOREVER},
    "500 after the effect": {"takes_effect": True, "code": "InternalError", "status": 500},
    "500 with no effect": {"code": "InternalError", "status": 500, "times": FOREVER},
    "throttled": {"code": "RequestLimitExceeded", "status": 503, "times": FOREVER},
    "denied": {"code": "UnauthorizedOperation", "status": 403},
}


class Purchase:
    action = "ec2:PurchaseCapacityBlock"

    def __init__(self, cloud):
        self.cloud = cloud
        self.request = {"name": "llm", "instance_type": "p5.48xlarge", "instance_count": 2, "duration_hours": 48}

    def begin(self):
        self.cloud.clear()
        self.cloud.set(page_size=1000)
        return {**self.request, "max_total_price": 9999, "wait": False, "wait_timeout": 0}

    def payments(self):
        return len(self.cloud.sold())


class Extension(Purchase):
    action = "ec2:PurchaseCapacityBlockExtension"

    def begin(self):
        request = super().begin()
        self.cloud.add_block("llm", ends=48)
        return {**request, "extend_to": later(hours=60)}

    def payments(self):
        return len(self.cloud.ask("sold")["extensions"])


@pytest.fixture(params=[Purchase, Extension])
def payment(request, cloud):
    return request.param(cloud)


def calls_of(payment):
    payment.cloud.run(MODULE, **payment.begin())
    calls = payment.cloud.ask("calls")
    assert calls.count(payment.action) == 1
    return calls


def needs_a_person(payment, request):
    """Reruns, first while EC2 shows nothing new. Then does what the message says, if there is one."""
    cloud = payment.cloud
    cloud.set(faults=[], shown_late=60, tags_late=60)
    cloud.attempt(MODULE, **request)
    cloud.set(shown_late=0, tags_late=0)
    result = cloud.attempt(MODULE, **request)
    if stopped := result.get("failed", False):
        assert payment.payments() == 0
        assert f"CloudTrail for a successful {payment.action[4:]} of cb" in result["msg"]
        cloud.client("ssm").delete_parameter(
            Name=re.search(r"delete-parameter --region \S+ --name (\S+)$", result["msg"])[1]
        )
        cloud.run(MODULE, **request)
    assert not cloud.run(MODULE, **request)["changed"]
    assert payment.payments() == 1
    return stopped


@pytest.mark.slow
def test_a_kill_before_and_after_each_call(payment):
    calls, stuck = calls_of(payment), []
    for at, call in enumerate(calls):
        for after in (False, True):
            request = payment.begin()
            payment.cloud.kill(
                MODULE, lambda number, _, answered, point=(at, after): (number, answered) == point, **request
            )
            stuck += [(call, after)] * needs_a_person(payment, request)
    assert stuck == [("ssm:PutParameter", True), (payment.action, False)]


@pytest.mark.slow
@pytest.mark.parametrize("fault", FAULTS)
def test_a_fault_at_each_call(payment, fault):
    calls, stuck = calls_of(payment), []
    for at, call in enumerate(calls):
        request = payment.begin()
        payment.cloud.set(faults=[{"action": call, "skip": calls[:at].count(call), **FAULTS[fault]}])
        payment.cloud.attempt(MODULE, **request)
        made = payment.cloud.ask("calls")
        assert (call in made, made.count(payment.action) <= 1) == (True, True)
        stuck += [call] * needs_a_person(payment, request)
    assert stuck == [payment.action] * (fault == "500 with no effect")


def test_a_claim_that_cannot_be_released_is_named(payment):
    request = payment.begin()
    payment.cloud.set(
        faults=[{"action": payment.action, "code": "InstanceLimitExceeded"}, {"action": "ssm:DeleteParameter"}]
    )
    payment.cloud.fail(MODULE, "Nothing was bought.*InstanceLimitExceeded.*could not be released", **request)
    assert payment.cloud.ask("calls").count("ssm:DeleteParameter") == 1
    assert needs_a_person(payment, request)


def test_a_lost_reply_is_settled_within_the_run(payment):
    request = payment.begin() | {"wait": True, "wait_timeout": 30}
    payment.cloud.set(shown_late=1, tags_late=1.5, faults=[{"action": payment.action, "takes_effect": True}])
    assert payment.cloud.run(MODULE, **request)["changed"]
    assert payment.payments() == 1


def test_without_the_right_to_claim_nothing_is_bought(payment):
    payment.cloud.fail(
        MODULE,
        "Nothing was bought.*lack the permission ssm:PutParameter",
        denied=["ssm:PutParameter"],
        **payment.begin(),
    )
    assert payment.payments() == 0


def test_four_runs_at_once(payment):
    request = payment.begin() | {"wait": True, "wait_timeout": 30}
    payment.cloud.set(purchase_seconds=1, shown_late=0.5, tags_late=1)
    results = payment.cloud.together(MODULE, *[request] * 4)
    assert [result.get("msg") for result in results] == [None] * 4
    assert sorted(result["changed"] for result in results) == [False, False, False, True]
    assert len({result["capacity_reservation"]["end_date"] for result in results}) == 1
    assert payment.payments() == 1


def test_two_extensions_to_different_dates_do_not_add_up(cloud):
    request = Extension(cloud).begin() | {"wait": True, "wait_timeout": 30}
    longer = request | {"extend_to": later(hours=90)}
    cloud.set(purchase_seconds=1)
    cloud.together(MODULE, request, longer)
    cloud.run(MODULE, **longer)
    assert sum(item["CapacityBlockExtensionDurationHours"] for item in cloud.ask("sold")["extensions"]) == 48
