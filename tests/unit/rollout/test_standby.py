"""The rounds, when Auto Scaling does not take an instance out of Standby."""

from dataclasses import replace

import pytest

from tests.support.made_up_fleet import NEW, Fleet, Machine, Playbook

STUCK = "i-1 is still in Standby, and billed."


class InStandby(Fleet):
    """Answers as ECS does: a resume has no effect, and an instance in service has the problem in each answer."""

    def call_slurm(self, requests):
        status = super().call_slurm(replace(requests, resume={}))
        for node in status["nodes"]:
            node["kept"] = True
            if node["name"] in requests.resume or not node["out"]:
                status["problems"][node["name"]] = STUCK
        return status


@pytest.mark.parametrize(("drain", "outcome"), [("gpufleet: fan", "left out"), (None, "not resumed")])
def test_a_resume_fails(drain, outcome):
    done = Playbook(InStandby(Machine("g", drain=drain)), state="resumed").go()
    assert (done.outcomes, bool(done.result["failure"]), STUCK in done.said) == ({"g": outcome}, True, True)


def test_a_drain_goes_ahead():
    done = Playbook(InStandby(Machine("g")), state="drained").go()
    assert (done.outcomes, done.result["failure"]) == ({"g": "drained"}, "")


def test_an_upgrade_fails():
    fleet = InStandby(Machine("g"))
    done = Playbook(fleet).go()
    assert (done.outcomes, fleet["g"].driver, STUCK in done.said) == ({"g": "left drained"}, NEW, True)
    assert done.result["failure"]


def test_an_upgrade_does_not_count_an_instance_that_was_activated_by_hand_as_back():
    done = Playbook(InStandby(Machine("g", driver=NEW, phase="upgraded"))).go()
    assert (bool(done.result["failure"]), STUCK in done.said) == (True, True)
