"""Drains and resumes, on a made-up fleet."""

import pytest

from ansible_collections.gpufleet.cluster.plugins.module_utils._host.errors import Refusal
from tests.support.made_up_fleet import Fleet, Machine, Playbook, side_by_side


def drain(fleet, **settings):
    return Playbook(fleet, state="drained", **settings).go()


def resume(fleet, **settings):
    return Playbook(fleet, state="resumed", **settings).go()


def reasons(fleet):
    return [each.drain for each in fleet.machines.values()]


def test_a_drain_waits_for_jobs_and_only_ours_is_resumed():
    fleet = Fleet(Machine("idle"), Machine("busy", busy_until=900), Machine("theirs", drain="rack move"))
    done = drain(fleet)
    assert (set(done.outcomes.values()), done.result["failure"]) == ({"drained"}, "")
    assert done.said.count("busy: waits for job busy (ann)") == 1
    assert fleet.now > 900
    assert reasons(fleet) == ["gpufleet: fan", "gpufleet: fan", "rack move"]
    done = resume(fleet)
    assert ([*done.outcomes.values()], done.result["failure"]) == (["resumed", "resumed", "left out"], "")
    assert reasons(fleet) == [None, None, "rack move"]
    assert [*resume(fleet, force=True).outcomes.values()] == ["already in service"] * 2 + ["resumed"]


@pytest.mark.parametrize(("timeout", "fails"), [(0, False), (60, True)])
def test_at_the_time_limit_the_drain_stays(timeout, fails):
    fleet = Fleet(Machine("g", busy_until=9000))
    done = drain(fleet, timeout=timeout)
    assert (done.outcomes, bool(done.result["failure"])) == ({"g": "still draining"}, fails)
    assert (reasons(fleet), fleet.now < timeout + 15) == (["gpufleet: fan"], True)


def test_a_second_drain_waits_too_and_leaves_the_reason_of_the_first():
    fleet = Fleet(Machine("g", busy_until=3000))
    first = Playbook(fleet, state="drained").go(until=lambda: fleet.now > 2000)
    second = Playbook(fleet, state="drained", reason="rack move")
    side_by_side(first, second)
    assert (first.outcomes, second.outcomes, reasons(fleet)) == ({"g": "drained"}, {"g": "drained"}, ["gpufleet: fan"])
    assert "g is held by run 1" in second.said
    assert fleet["g"].holds == {}


def test_a_dead_node_is_drained_through_its_controller_and_not_resumed():
    fleet = Fleet(Machine("g", silent_until=9000))
    assert drain(fleet).outcomes == {"g": "drained"}
    assert resume(fleet, force=True).outcomes == {"g": "unreachable"}
    assert reasons(fleet) == ["gpufleet: fan"]


@pytest.mark.parametrize("reason", ["gpufleet: fan", "gpufleet health: Xid 79", "gpufleet upgrade: left drained: x"])
def test_a_faulty_node_is_resumed_only_once_it_is_well(reason):
    fleet = Fleet(Machine("g", drain=reason, faults=["GPU 0 has fallen off the bus."]))
    assert "fallen off the bus" in resume(fleet).said
    assert reasons(fleet) == [reason]
    fleet["g"].faults = []
    assert resume(fleet).outcomes == {"g": "resumed"}


def test_not_even_force_resumes_a_node_in_the_middle_of_a_change():
    fleet = Fleet(Machine("g", drain="gpufleet upgrade: x", phase="working"))
    assert resume(fleet, force=True).result["failure"]
    assert reasons(fleet) == ["gpufleet upgrade: x"]


def test_check_mode_and_refusals_change_nothing():
    fleet = Fleet(Machine("g"), Machine("docker", scheduled=False))
    assert drain(fleet, limit=["g"], check=True).outcomes == {"g": "would be drained"}
    with pytest.raises(Refusal, match="Neither Slurm nor ECS gives work to docker"):
        drain(fleet)
    with pytest.raises(Refusal, match="one line"):
        drain(fleet, limit=["g"], reason="a\nb")
    assert reasons(fleet) == [None, None]


REBOOTED, FAULT = "Node unexpectedly rebooted", "GPU 0 has fallen off the bus."
ON_TOP = [None, f"gpufleet health: Xid 79 | was down: {REBOOTED}", f"gpufleet: fan | was down: {REBOOTED}"]


@pytest.mark.parametrize("on_top", ON_TOP)
@pytest.mark.parametrize("option", ["force", "override_drain"])
def test_a_node_that_is_down_returns_when_asked_once_it_is_healthy(on_top, option):
    fleet = Fleet(Machine("g", down=REBOOTED, drain=on_top, faults=[FAULT]))
    done = resume(fleet, **{option: True})
    assert (done.outcomes, bool(done.result["failure"])) == ({"g": "left out"}, True)
    assert FAULT in done.said
    assert "node_maintenance_skip_health_check" in done.said
    assert (fleet["g"].down, fleet["g"].drain) == (REBOOTED, on_top)
    fleet["g"].faults = []
    assert resume(fleet, check=True, **{option: True}).outcomes == {"g": "would be resumed"}
    assert resume(fleet, **{option: True}).outcomes == {"g": "resumed"}
    assert (fleet["g"].down, fleet["g"].drain) == (None, None)


@pytest.mark.parametrize("on_top", ON_TOP)
@pytest.mark.parametrize("check", [False, True])
def test_a_node_that_is_down_stays_so_and_the_way_out_is_named_at_once(on_top, check):
    fleet = Fleet(Machine("g", down=REBOOTED, drain=on_top))
    done = resume(fleet, check=check)
    assert (done.outcomes, bool(done.result["failure"])) == ({"g": "left out"}, bool(on_top))
    assert f"Slurm has it down: {REBOOTED}. node_maintenance_override_drain resumes it" in done.said
    assert (fleet["g"].down, fleet["g"].drain) == (REBOOTED, on_top if check else None)
    assert fleet.now < 30


@pytest.mark.parametrize(
    ("options", "back"),
    [
        ([], []),
        (["override_drain"], ["theirs", "down"]),
        (["skip_health_check"], ["sick"]),
        (["force"], ["theirs", "sick", "theirs-sick", "down"]),
        (["override_drain", "skip_health_check"], ["theirs", "sick", "theirs-sick", "down", "down-sick"]),
    ],
)
def test_a_drain_and_the_health_check_are_overridden_apart(options, back):
    fleet = Fleet(
        Machine("theirs", drain="rack move"),
        Machine("sick", drain="gpufleet: fan", faults=[FAULT]),
        Machine("theirs-sick", drain="rack move", faults=[FAULT]),
        Machine("down", down=REBOOTED),
        Machine("down-sick", down=REBOOTED, faults=[FAULT]),
    )
    resume(fleet, **dict.fromkeys(options, True))
    assert [each.name for each in fleet.machines.values() if not (each.drain or each.down)] == back
