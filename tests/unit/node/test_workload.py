"""The drain around a plan that disturbs work, and the work that messages name."""

from dataclasses import replace
from types import SimpleNamespace

import pytest

from ansible_collections.gpufleet.cluster.plugins.module_utils._docker.daemon import Container, Live
from ansible_collections.gpufleet.cluster.plugins.module_utils._host import record
from ansible_collections.gpufleet.cluster.plugins.module_utils._host.errors import FleetError, Refusal
from ansible_collections.gpufleet.cluster.plugins.module_utils._host.plan import Plan
from ansible_collections.gpufleet.cluster.plugins.module_utils._host.report import Report
from ansible_collections.gpufleet.cluster.plugins.module_utils._node import executor, workload
from ansible_collections.gpufleet.cluster.plugins.module_utils._slurm.client import drains, slurm_cli
from ansible_collections.gpufleet.cluster.plugins.module_utils._slurm.client.nodes import Node
from tests.support.watched_host import WatchedHost


@pytest.fixture
def made(tmp_path, monkeypatch):
    def update(_host, _names, state, reason):
        made.node = replace(made.node, flags=("DRAIN",) if state == "DRAIN" else (), reason=reason)

    made = WatchedHost(tmp_path, monkeypatch)
    made.containers = []
    made.program("systemctl", "printf 'LoadState=loaded\\nActiveState=active\\n'")
    monkeypatch.setattr(slurm_cli, "update", update)
    monkeypatch.setattr(slurm_cli, "find", lambda *_: [made.node])
    monkeypatch.setattr(workload.cuda_check, "failure", lambda *_: None)
    docker = SimpleNamespace(
        find=lambda _: None, containers=lambda *_: made.containers, live=lambda _: Live({}, "runc")
    )
    monkeypatch.setattr(workload, "daemon", docker)
    return made


def apply(made):
    executor.apply(made.host, Plan(drain_reason="maintenance", files={"/etc/new": "text"}), Report())


def reopen(made):
    report = Report()
    workload.reopen_host(made.host, report)
    return report.changed, made.node.has_drain


def test_an_idle_node_stays_drained_from_a_disturbing_plan_until_it_is_reopened(made):
    apply(made)
    assert (made.node.has_drain, made.host.read("/etc/new")) == (True, "text")
    assert [reopen(made), reopen(made)] == [(True, False), (False, False)]


def test_work_that_has_started_since_the_plan_ends_the_run_and_the_drain(made):
    made.node, made.containers = Node("gpu1", jobs=tuple("1234567")), [Container("web", "nvidia", True)]
    with pytest.raises(Refusal, match="rules out maintenance: Slurm jobs 1, 2, 3, 4, 5 and 2 more, container web"):
        apply(made)
    assert (made.host.exists("/etc/new"), made.node.has_drain, record.load(made.host).held_node) == (False, False, None)


def test_a_resume_counts_as_a_change_even_if_the_node_then_stays_silent(made, monkeypatch):
    def silent(*_):
        raise FleetError("gpu1 does not respond")

    monkeypatch.setattr(drains, "wait_until_responding", silent)
    apply(made)
    report = Report()
    with pytest.raises(FleetError, match="does not respond"):
        workload.reopen_host(made.host, report)
    assert (report.changed, made.node.has_drain) == (True, False)


def test_a_refusal_says_how_many_containers_it_does_not_name(made):
    made.containers = [Container(name, "nvidia", True) for name in "abcdefg"]
    with pytest.raises(Refusal, match=r"a, b, c, d, e and 2 more\."):
        workload.guard_daemon_reload(made.host)


@pytest.mark.parametrize("fault", ["cuda", "fabric"])
def test_a_node_whose_gpus_only_look_well_is_not_reopened(made, monkeypatch, fault):
    apply(made)
    if fault == "cuda":
        monkeypatch.setattr(workload.cuda_check, "failure", lambda *_: "CUDA does not start.")
    else:
        workload.fabric_state.note_stop(made.host)
    assert reopen(made) == (False, True)
