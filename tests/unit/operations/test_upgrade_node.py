"""One host's upgrade, with steps that only note that they ran. The scenario upgrade_node runs the real ones."""

import json
import subprocess
import sys
import time
from types import SimpleNamespace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ansible_collections.gpufleet.cluster.plugins.module_utils._host import (
    commands,
    locks,
    node_holds,
    orphans,
    record,
    systemd,
)
from ansible_collections.gpufleet.cluster.plugins.module_utils._host.errors import FleetError, Refusal
from ansible_collections.gpufleet.cluster.plugins.module_utils._host.host import Host
from ansible_collections.gpufleet.cluster.plugins.module_utils._host.report import Report
from ansible_collections.gpufleet.cluster.plugins.module_utils._nvidia.gpu import gpu_settings, mig, smi
from ansible_collections.gpufleet.cluster.plugins.module_utils._operations.upgrade import (
    actions,
    change,
    gpu_users,
    planning,
    software_set,
    state,
    steps,
)
from ansible_collections.gpufleet.cluster.plugins.module_utils._operations.upgrade.request import UpgradeRequest
from ansible_collections.gpufleet.cluster.plugins.module_utils._packages.packages import Installed
from tests.support.runs import FIRST, SECOND

OLD, NEW = "580.65.06", "580.95.05"
GPU = gpu_settings.Saved("GPU-1", smi.Settings(mig=True), (mig.Instance(4, 9, (0, 0)),))
INTENT = state.UpgradePlan(
    *(
        software_set.SoftwareSet({"version": each, "kernel_module": "open"}, "", {"libcuda1": each}, {}, {})
        for each in (OLD, NEW)
    ),
    state.Before([GPU], ["nvidia"], {}, [("GPU-1", "/dev/nvidia0")], []),
    reloads=True,
    may_reboot=False,
    reboot_cause=None,
    docker_steps=[],
    default_runtime=True,
)
STEPS = list(steps.Steps(state.Upgrade(""), INTENT, None).in_order())


class Killed(BaseException):
    pass


def request(run="a", command="", timeout=600):
    return UpgradeRequest(None, None, False, command, timeout, run, False)


def act(action):
    report = Report()
    actions.act(Host(), {"action": action}, report)
    return report.values


@pytest.fixture
def host(tmp_path, monkeypatch):
    """`faults` holds what a step raises once, by its name and the version that it is for."""
    host = SimpleNamespace(ran=[], faults={}, boot="1")

    def stand_in(name):
        def step(self):
            self.upgrade.touched |= name == "install"
            self.upgrade.save()
            key = name, str(self.side.driver.version)
            if key in host.faults:
                raise host.faults.pop(key)
            host.ran.append(key)

        return step

    for name in STEPS:
        monkeypatch.setattr(steps.Steps, name, stand_in(name))
    monkeypatch.setattr(record, "PATH", tmp_path / "maintenance.json")
    monkeypatch.setattr(locks, "FOLDER", tmp_path)
    monkeypatch.setattr(software_set, "STORE", tmp_path / "store")
    monkeypatch.setattr(actions.os, "geteuid", lambda: 0)
    monkeypatch.setattr(state, "boot_id", lambda: host.boot)
    monkeypatch.setattr(systemd, "shutting_down", lambda: False)
    monkeypatch.setattr(change, "run", lambda *_, **__: None)
    monkeypatch.setattr(steps, "stops_docker", lambda _: False)
    monkeypatch.setattr(gpu_users, "require_no_work", lambda **_: None)
    monkeypatch.setattr(gpu_users, "holders", lambda **_: None)
    monkeypatch.setattr(planning, "download", lambda *_: (planning.Planned(OLD, NEW, intent=INTENT), False))
    node_holds.take(Host(), FIRST)
    return host


@pytest.mark.parametrize("step", STEPS)
@pytest.mark.parametrize("version", [NEW, OLD])
def test_a_kill_at_any_step_there_or_back_skips_none(host, step, version):
    host.faults = {("prove", NEW): FleetError("bad")} if version == OLD else {}
    host.faults[step, version] = Killed()
    with pytest.raises(Killed):
        change.change(Host(), request(), FIRST)
    assert (act("close")["phase"], act("status")["step"]) == ("interrupted", step)
    with pytest.raises(Refusal, match="unfinished"):
        state.refuse_while_unfinished(Host())

    assert change.change(Host(), request(), FIRST)
    assert act("status")["phase"] == ("upgraded" if version == NEW else "rolled_back")
    assert list(dict.fromkeys(name for name, each in host.ran if each == version)) == STEPS


@pytest.mark.parametrize("step", STEPS)
def test_any_failure_ends_on_the_former_driver(host, step):
    host.faults[step, NEW] = OSError("no space")
    change.change(Host(), request(), FIRST)
    status, untouched = act("status"), step in ("stop", "unload")
    assert status["phase"] == ("blocked" if untouched else "rolled_back")
    assert f"at `{step}`: OSError: no space" in status["message"]
    assert (("install", OLD) in host.ran, host.ran[-1]) == (not untouched, ("prove", OLD))
    assert not change.change(Host(), request("b"), FIRST)


def test_a_broken_host_is_tried_again_only_by_another_run(host):
    host.faults = {("load", NEW): FleetError("first"), ("load", OLD): FleetError("second")}
    change.change(Host(), request(), FIRST)
    assert not change.change(Host(), request(), FIRST)
    assert act("status")["phase"] == "broken"
    assert change.change(Host(), request("b"), FIRST)
    assert (act("status")["phase"], act("status")["run"]) == ("upgraded", "b")


def test_work_that_arrives_half_way_is_waited_for(host):
    host.faults["reload", NEW] = gpu_users.Occupied("The upgrade waits for 1 job.")
    change.change(Host(), request(), FIRST)
    assert (act("status")["phase"], act("status")["message"]) == ("interrupted", "The upgrade waits for 1 job.")
    assert all(version == NEW for _, version in host.ran)


def test_a_driver_that_keeps_crashing_the_host_is_given_up(host):
    for host.boot in "123":
        host.faults["load", NEW] = Killed()
        with pytest.raises(Killed):
            change.change(Host(), request(), FIRST)
    host.boot = "4"
    change.change(Host(), request(), FIRST)
    assert act("status")["phase"] == "rolled_back"


def test_beside_a_living_change_a_second_does_nothing(host):
    with locks.holding(Host(), locks.UPGRADE):
        assert not change.change(Host(), request(), FIRST)
        assert act("status")["phase"] == "working"
    assert (host.ran, act("status")["phase"]) == ([], "none")


def test_a_run_that_does_not_hold_the_host_starts_no_change(host):
    with pytest.raises(Refusal, match="now held by site, run by AWX job 1"):
        change.change(Host(), request(), SECOND)
    assert (host.ran, act("status")["phase"]) == ([], "none")


def test_the_record_keeps_the_intent_and_what_an_earlier_release_wrote(host):
    stored = {"format": 1, "held_node": "g1", "reason_to_restore": None, "stale_services": []}
    record.PATH.write_text(json.dumps(stored))
    assert act("status")["phase"] == "none"
    change.change(Host(), request(), FIRST)
    assert state.load(Host()).intent == INTENT
    act("close")
    assert json.loads(record.PATH.read_text()) == stored


@pytest.mark.parametrize(("upgrade", "said"), [({"format": 2}, "format 2"), ({"format": 1}, "damaged"), (7, "damaged")])
def test_an_upgrade_that_cannot_be_read_is_refused(host, upgrade, said):
    record.update(Host(), upgrade=upgrade)
    with pytest.raises(Refusal, match=said):
        act("close")


@pytest.mark.parametrize(
    ("command", "timeout", "said"),
    [
        ("true && false", 1, "without a shell"),
        ("sh -c 'x", 1, "cannot be read"),
        ("true", 0, "at least 1 second"),
        ("/opt/missing --all", 1, "no program on this host"),
    ],
)
def test_a_validation_that_cannot_work_is_refused(command, timeout, said):
    with pytest.raises(Refusal, match=said):
        request(command=command, timeout=timeout).validation(Host())


VERSIONS = st.dictionaries(st.sampled_from(["libcuda1", "nvidia-smi", "libc6"]), st.sampled_from([OLD, NEW]))


@given(VERSIONS, VERSIONS, VERSIONS)
def test_the_way_back_leads_to_the_first_driver_even_after_a_second_attempt(first, second, third):
    def after(versions, moves):
        return {name: version for name, version in (versions | moves).items() if version}

    earlier = {}
    for now, coming in ((first, second), (second, third)):
        earlier, new = planning.package_sides({name: Installed(now[name]) for name in now}, coming, earlier)
        assert after(now, new) == coming
        assert after(coming, earlier) == after(first, {"libc6": coming.get("libc6")})


def test_the_command_of_a_killed_run_is_given_time_to_end(tmp_path):
    trace, done = tmp_path / "trace", tmp_path / "done"
    killed = f"""import pathlib
from {commands.__package__} import commands, orphans
with orphans.awaited(pathlib.Path({str(trace)!r})):
    commands.run("sh", "-c", "sleep 1; touch {done}")"""
    with subprocess.Popen([sys.executable, "-c", killed]) as process:
        while not (trace.exists() and trace.read_text()):
            assert process.poll() is None
            time.sleep(0.01)
        process.kill()
    with orphans.awaited(Host(), trace):
        assert done.exists()
