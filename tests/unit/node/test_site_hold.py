"""The holds on one host, with real locks, files and processes."""

import contextlib
import subprocess
import sys
from dataclasses import asdict
from functools import partial
from types import SimpleNamespace

import pytest

from ansible_collections.gpufleet.cluster.plugins.module_utils._host import (
    locks,
    node_holds,
    package_locks,
    record,
    systemd,
)
from ansible_collections.gpufleet.cluster.plugins.module_utils._host.errors import FleetError, Refusal
from ansible_collections.gpufleet.cluster.plugins.module_utils._host.host import Host
from ansible_collections.gpufleet.cluster.plugins.module_utils._host.node_holds import Subject
from ansible_collections.gpufleet.cluster.plugins.module_utils._host.ownership import Held, Lost
from ansible_collections.gpufleet.cluster.plugins.module_utils._host.plan import Plan
from ansible_collections.gpufleet.cluster.plugins.module_utils._host.report import Report
from ansible_collections.gpufleet.cluster.plugins.module_utils._node import planner, site_hold, workload
from ansible_collections.gpufleet.cluster.plugins.module_utils._slurm.client.nodes import Node
from tests.support.on_cloud import run_module
from tests.support.on_lab import eventually
from tests.support.runs import FIRST, SECOND
from tests.support.watched_host import WatchedHost


@pytest.fixture
def host(tmp_path, monkeypatch):
    def make(_requests):
        made.plans += 1
        return planner.NodePlan({"nvidia_driver": Plan(changes=made.changes)})

    made = WatchedHost(tmp_path, monkeypatch)
    made.plans, made.changes, made.reopened, made.stopping = 0, ["install a driver"], 0, False
    made.dpkg_lock = tmp_path / "lock-frontend"
    monkeypatch.setattr(package_locks, "LOCK_FILES", (made.dpkg_lock,))
    monkeypatch.setattr(systemd, "shutting_down", lambda: made.stopping)
    monkeypatch.setattr(planner, "check_start", lambda: None)
    monkeypatch.setattr(planner, "make", make)
    monkeypatch.setattr(workload, "reopen_host", lambda _: setattr(made, "reopened", made.reopened + 1))
    monkeypatch.setattr(workload, "daemon", SimpleNamespace(find=lambda: None, containers=lambda _: []))
    return made


def successor():
    return SECOND.taking_over(node_holds.find(Host()))


def holder(subject=Subject.NODE):
    return (hold := node_holds.find(Host(), subject)) and hold.run


@contextlib.contextmanager
def python(program, is_ready):
    with subprocess.Popen([sys.executable, "-c", program]) as process:
        try:
            eventually(lambda: process.poll() is not None or is_ready(), 30)
            assert process.poll() is None
            yield process
        finally:
            process.kill()


@pytest.mark.parametrize(
    ("changes", "check_mode", "held"), [(["x"], False, True), (["x"], True, False), ([], False, False)]
)
def test_site_takes_the_hold_only_to_change_something(host, changes, check_mode, held):
    host.changes = changes
    site_hold.plan_for_site(Host(), None, FIRST, check_mode)
    assert holder() == (FIRST if held else None)


def test_a_second_site_does_not_even_plan_a_node_that_the_first_has_drained(host):
    site_hold.plan_for_site(Host(), None, FIRST, False)
    record.update(Host(), held_node="gpu1")
    with pytest.raises(Held, match="is held by site, run by AWX job 1, since 20"):
        site_hold.plan_for_site(Host(), None, SECOND, False)
    with pytest.raises(Lost):
        site_hold.end_site(Host(), SECOND, Report())
    assert (host.plans, host.reopened, holder()) == (1, 0, FIRST)


def test_a_node_that_needs_nothing_passes_under_another_runs_hold_and_a_dead_one_is_cleared(host):
    node_holds.take(Host(), FIRST)
    with pytest.raises(Held):
        site_hold.plan_for_site(Host(), None, SECOND, False)
    host.changes = []
    assert site_hold.plan_for_site(Host(), None, SECOND, False)[1].hold.run == FIRST == holder()
    assert (site_hold.plan_for_site(Host(), None, successor(), False)[1], holder()) == (None, None)


def test_a_run_that_was_taken_over_starts_no_step_and_ends_no_drain(host):
    node_holds.take(Host(), FIRST)
    node_holds.take(Host(), successor())
    result = run_module("node_packages", owner=asdict(FIRST), transaction={"install": {"no-such-package": ""}})
    assert "is now held by site, run by AWX job 2" in result["msg"]
    assert not result["changed"]
    with pytest.raises(Lost):
        site_hold.end_site(Host(), FIRST, Report())
    assert (host.reopened, holder()) == (0, SECOND)


def test_the_command_of_a_killed_step_keeps_the_host_and_its_drain(host, tmp_path):
    node_holds.take(Host(), FIRST)
    started, go_on = tmp_path / "started", tmp_path / "go-on"
    step = f"""import pathlib
from {node_holds.__package__} import commands, locks, node_holds, record
from tests.support.runs import FIRST
locks.FOLDER, record.PATH = pathlib.Path("{locks.FOLDER}"), pathlib.Path("{record.PATH}")
with node_holds.site_step(FIRST):
    commands.run("sh", "-c", "sleep 0.2; touch {started}; until test -e {go_on}; do sleep 0.05; done")"""
    try:
        with python(step, started.exists), pytest.raises(Held, match=r"under way: sh \(process \d+\)"):
            node_holds.take(Host(), successor())
        with pytest.raises(Held, match="under way: sh"):
            node_holds.take(Host(), successor())
        with pytest.raises(FleetError, match="stays held"):
            site_hold.end_site(Host(), FIRST, Report())
    finally:
        go_on.touch()
    assert (host.reopened, holder()) == (0, FIRST)
    eventually(lambda: not node_holds.own_work(Host()), 10)
    node_holds.take(Host(), successor())
    assert holder() == SECOND


def test_a_drain_that_1_2_0_left_is_taken_over_once_its_apt_has_ended(host):
    record.update(Host(), held_node="gpu1")
    apt = f"import fcntl, time; lock = open('{host.dpkg_lock}', 'w'); fcntl.lockf(lock, fcntl.LOCK_EX); time.sleep(60)"
    with python(apt, partial(package_locks.holder, Host())) as process, pytest.raises(Held) as held:
        site_hold.plan_for_site(Host(), None, FIRST, False)
    assert "held by an earlier run" in str(held.value)
    assert f"(process {process.pid})" in str(held.value)
    site_hold.plan_for_site(Host(), None, FIRST, False)
    assert holder() == FIRST


def test_a_host_that_is_going_down_is_neither_given_back_nor_taken_over(host):
    node_holds.take(Host(), FIRST)
    host.stopping = True
    with pytest.raises(FleetError, match="a reboot"):
        site_hold.end_site(Host(), FIRST, Report())
    with pytest.raises(Held, match="a reboot"):
        node_holds.take(Host(), successor())


@pytest.mark.parametrize(("reason", "may"), [(None, False), ("gpufleet site: x", False), ("gpufleet: fan", True)])
def test_site_goes_on_beside_drain_nodes_once_that_has_set_its_drain(host, reason, may):
    site_hold.take_for_drain(Host(), FIRST, 600, False)
    if reason:
        host.drain(reason)
    with contextlib.suppress(Held):
        site_hold.take_for_site(Host(), SECOND)
    assert holder() == (SECOND if may else None)


@pytest.mark.parametrize(("jobs", "override", "may"), [(("7",), False, False), (("7",), True, True), ((), False, True)])
def test_a_drain_is_its_runs_until_the_node_is_empty(host, jobs, override, may):
    site_hold.take_for_drain(Host(), FIRST, 600, False)
    host.node = Node("gpu1", jobs=jobs)
    result = run_module("node_owner", owner=asdict(SECOND), state="taken", purpose="resume", override_drain=override)
    assert ("The drain of" in result.get("msg", ""), holder(), holder(Subject.DRAIN)) == (
        (False, SECOND, None) if may else (True, None, FIRST)
    )


@pytest.mark.parametrize(("text", "said"), [("", "damaged"), ('{"format": 1}', "damaged"), ('{"format": 2}', "newer")])
def test_a_hold_that_cannot_be_read_is_not_taken_for_none(host, text, said):
    Subject.NODE.path.write_text(text)
    with pytest.raises(Refusal, match=said):
        node_holds.take(Host(), FIRST)
