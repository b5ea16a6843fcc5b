"""The holds on one host, with real locks, files and processes."""

import contextlib
import subprocess
import sys
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from types import SimpleNamespace

import pytest

from ansible_collections.gpufleet.cluster.plugins.module_utils._host import node_holds, orphans, record, systemd
from ansible_collections.gpufleet.cluster.plugins.module_utils._host.errors import FleetError, Refusal
from ansible_collections.gpufleet.cluster.plugins.module_utils._host.node_holds import Subject
from ansible_collections.gpufleet.cluster.plugins.module_utils._host.ownership import Held, Lost
from ansible_collections.gpufleet.cluster.plugins.module_utils._host.plan import Change, Need, Pause, Plan, Step
from ansible_collections.gpufleet.cluster.plugins.module_utils._host.report import Report
from ansible_collections.gpufleet.cluster.plugins.module_utils._node import (
    converge,
    planner,
    site_hold,
    slurm_node,
    workload,
)
from ansible_collections.gpufleet.cluster.plugins.module_utils._node.node import NodeRequest
from ansible_collections.gpufleet.cluster.plugins.module_utils._slurm.client.nodes import Node
from ansible_collections.gpufleet.cluster.plugins.module_utils._slurm.node.node_plan import SlurmPlan
from tests.support.on_lab import eventually
from tests.support.runs import FIRST, SECOND
from tests.support.watched_host import WatchedHost

REQUEST = NodeRequest({"slurm_node": {}, "ecs_agent": {}}, ["slurm_node", "ecs_agent"])


@dataclass(frozen=True)
class Call(Step):
    function: Callable[[], object]

    def run(self, host, report):
        self.function()


@pytest.fixture
def made(tmp_path, monkeypatch):
    """Each chosen role plans `changes`, and `work` is what their steps do."""

    def make(_host, request):
        made.plans += 1
        steps = {role: [Call(partial(made.work, role))] if made.changes else [] for role in request.chosen}
        return planner.NodePlan({role: Plan([*map(Change, made.changes)], steps=steps[role]) for role in steps})

    made = WatchedHost(tmp_path, monkeypatch)
    made.plans, made.changes, made.reopened, made.stopping, made.done = 0, ["install it"], 0, False, []
    made.work = made.done.append
    monkeypatch.setattr(systemd, "shutting_down", lambda _host: made.stopping)
    monkeypatch.setattr(planner, "make", make)
    monkeypatch.setattr(workload, "reopen_host", lambda *_: setattr(made, "reopened", made.reopened + 1))
    monkeypatch.setattr(workload, "daemon", SimpleNamespace(find=lambda _: None, containers=lambda *_: []))
    monkeypatch.setattr(slurm_node, "resume", lambda *_: Plan(steps=[Call(partial(made.done.append, "resumed"))]))
    return made


@pytest.fixture
def host(made):
    return made.host


def successor(host):
    return SECOND.taking_over(node_holds.find(host))


def holder(host, subject=Subject.NODE):
    return (hold := node_holds.find(host, subject)) and hold.run


def show(host, run, check_mode=False):
    report = Report(check_mode)
    converge.show(host, REQUEST, run, report, with_diffs=False)
    return report


def fail_with(error):
    def work(_role):
        raise error

    return work


@contextlib.contextmanager
def python(program, is_ready):
    with subprocess.Popen([sys.executable, "-c", program]) as process:
        try:
            eventually(lambda: process.poll() is not None or is_ready(), 30)
            assert process.poll() is None
            yield process
        finally:
            process.kill()


def test_a_plan_takes_no_hold_and_applying_it_holds_the_host_throughout(made, host):
    assert (show(host, FIRST).values["has_work"], holder(host)) == (True, None)
    made.work = lambda role: made.done.append((role, holder(host), node_holds.own_work(host)))
    converge.apply(host, REQUEST, FIRST, Report())
    assert made.done == [(role, FIRST, "a step of `site`") for role in REQUEST.chosen]
    assert (made.reopened, holder(host)) == (1, None)


@pytest.mark.parametrize("error", [FleetError("apt failed"), KeyError("a fault of ours")])
def test_a_step_that_fails_gives_the_host_back_and_reports_its_own_error(made, host, error):
    made.work = fail_with(error)
    with pytest.raises(type(error), match=error.args[0]):
        converge.apply(host, REQUEST, FIRST, Report())
    assert (made.reopened, holder(host)) == (1, None)


def test_a_pause_keeps_the_host_and_the_later_roles_wait_for_the_resume(made, host):
    made.work, report = fail_with(Pause(Need.CONTROLLER_FILES, {"fetches": True})), Report()
    converge.apply(host, REQUEST, FIRST, report)
    assert (report.values["role"], report.values["waits_for"]) == ("slurm_node", "controller_files")
    assert (made.reopened, holder(host)) == (0, FIRST)
    made.work = made.done.append
    converge.resume(host, REQUEST, FIRST, Report(), "slurm_node", {})
    assert (made.done, made.reopened, holder(host)) == (["resumed", "ecs_agent"], 1, None)


def test_a_static_node_with_other_work_may_come_to_wait_for_its_controller(made, host, monkeypatch):
    roles = {"gpu_health": Plan([Change("install it")]), "slurm_node": SlurmPlan(static_on="controller")}
    monkeypatch.setattr(planner, "make", lambda *_: planner.NodePlan(roles))
    assert show(host, FIRST).values["may_change"] == "controller"


def test_a_container_that_starts_while_the_reboot_waits_its_turn_rules_the_reboot_out(made, host):
    made.node = None
    node_holds.take(host, FIRST)
    converge.confirm_idle(host, FIRST, Report())
    assert (made.reopened, holder(host)) == (0, FIRST)
    workload.daemon.containers = lambda *_: [SimpleNamespace(name="train", uses_gpu=True)]
    with pytest.raises(Refusal, match="rules out rebooting for the NVIDIA driver: container train"):
        converge.confirm_idle(host, FIRST, Report())
    assert (made.reopened, holder(host)) == (1, None)


def test_a_second_site_does_not_even_plan_a_node_that_the_first_has_drained(made, host):
    node_holds.take(host, FIRST)
    record.update(host, held_node="gpu1")
    with pytest.raises(Held, match="is held by site, run by AWX job 1, since 20"):
        show(host, SECOND)
    with pytest.raises(Held):
        converge.apply(host, REQUEST, SECOND, Report())
    assert (made.plans, made.reopened, holder(host)) == (0, 0, FIRST)


def test_a_node_that_needs_nothing_passes_under_another_runs_hold_and_a_dead_one_is_cleared(made, host):
    node_holds.take(host, FIRST)
    with pytest.raises(Held):
        show(host, SECOND)
    made.changes = []
    assert Held.of(show(host, SECOND).values["held"]).hold.run == FIRST
    show(host, successor(host), check_mode=True)
    assert holder(host) == FIRST
    assert ("held" in show(host, successor(host)).values, holder(host)) == (False, None)


def test_a_run_that_was_taken_over_in_a_pause_starts_no_step_and_ends_no_drain(made, host):
    node_holds.take(host, FIRST)
    node_holds.take(host, successor(host))
    report = Report()
    with pytest.raises(Lost, match="is now held by site, run by AWX job 2"):
        converge.resume(host, REQUEST, FIRST, report, "slurm_node", {})
    assert (made.done, report.changed, made.reopened, holder(host)) == ([], False, 0, SECOND)


def test_the_command_of_a_killed_step_keeps_the_host_and_its_drain(made, host, tmp_path):
    node_holds.take(host, FIRST)
    started, go_on = tmp_path / "started", tmp_path / "go-on"
    step = f"""import pathlib
from {node_holds.__package__} import host, node_holds
from tests.support.runs import FIRST
made = host.Host(pathlib.Path("{host.root}"), {host.environment})
with node_holds.site_step(made, FIRST):
    made.run("sh", "-c", "sleep 0.2; touch {started}; until test -e {go_on}; do sleep 0.05; done")"""
    try:
        with python(step, started.exists), pytest.raises(Held, match=r"under way: sh \(process \d+\)"):
            node_holds.take(host, successor(host))
        with pytest.raises(Held, match="under way: sh"):
            node_holds.take(host, successor(host))
        with pytest.raises(FleetError, match="stays held"):
            site_hold.end_site(host, FIRST, Report())
    finally:
        go_on.touch()
    assert (made.reopened, holder(host)) == (0, FIRST)
    eventually(lambda: not node_holds.own_work(host), 10)
    node_holds.take(host, successor(host))
    assert holder(host) == SECOND


def test_a_drain_that_1_2_0_left_is_taken_over_once_its_apt_has_ended(made, host):
    record.update(host, held_node="gpu1")
    lock = made.write(orphans.PACKAGE_LOCKS[0][1:], "")
    apt = f"import fcntl, time; lock = open('{lock}', 'w'); fcntl.lockf(lock, fcntl.LOCK_EX); time.sleep(60)"
    with python(apt, partial(orphans.package_manager, host)) as process, pytest.raises(Held) as held:
        converge.apply(host, REQUEST, FIRST, Report())
    assert "held by an earlier run" in str(held.value)
    assert f"(process {process.pid})" in str(held.value)
    converge.apply(host, REQUEST, FIRST, Report())
    assert made.done == REQUEST.chosen


def test_a_host_that_is_going_down_is_neither_given_back_nor_taken_over(made, host):
    node_holds.take(host, FIRST)
    made.stopping = True
    with pytest.raises(FleetError, match="a reboot"):
        site_hold.end_site(host, FIRST, Report())
    with pytest.raises(Held, match="a reboot"):
        node_holds.take(host, successor(host))


@pytest.mark.parametrize(("reason", "may"), [(None, False), ("gpufleet site: x", False), ("gpufleet: fan", True)])
def test_site_goes_on_beside_drain_nodes_once_that_has_set_its_drain(made, host, reason, may):
    site_hold.take_for_drain(host, FIRST, 600, False)
    if reason:
        made.drain(reason)
    with contextlib.suppress(Held):
        site_hold.take_for_site(host, SECOND)
    assert holder(host) == (SECOND if may else None)


@pytest.mark.parametrize(("jobs", "override", "may"), [(("7",), False, False), (("7",), True, True), ((), False, True)])
def test_a_drain_is_its_runs_until_the_node_is_empty(made, host, jobs, override, may):
    site_hold.take_for_drain(host, FIRST, 600, False)
    made.node = Node("gpu1", jobs=jobs)
    with contextlib.nullcontext() if may else pytest.raises(Held, match="The drain of"):
        site_hold.take_for_resume(host, SECOND, 600, override, False)
    assert (holder(host), holder(host, Subject.DRAIN)) == ((SECOND, None) if may else (None, FIRST))


@pytest.mark.parametrize(("text", "said"), [("", "damaged"), ('{"format": 1}', "damaged"), ('{"format": 2}', "newer")])
def test_a_hold_that_cannot_be_read_is_not_taken_for_none(made, host, text, said):
    host.replace(Subject.NODE.path, text.encode())
    with pytest.raises(Refusal, match=said):
        node_holds.take(host, FIRST)
