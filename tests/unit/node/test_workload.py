"""The module node_hold, and the work that messages name."""

from dataclasses import asdict, replace
from types import SimpleNamespace

import pytest

from ansible_collections.gpufleet.cluster.plugins.module_utils._docker.daemon import Container, Live
from ansible_collections.gpufleet.cluster.plugins.module_utils._host import node_holds, record
from ansible_collections.gpufleet.cluster.plugins.module_utils._host.errors import FleetError, Refusal
from ansible_collections.gpufleet.cluster.plugins.module_utils._host.host import Host
from ansible_collections.gpufleet.cluster.plugins.module_utils._node import workload
from ansible_collections.gpufleet.cluster.plugins.module_utils._slurm.client import drains, slurm_cli
from ansible_collections.gpufleet.cluster.plugins.module_utils._slurm.client.nodes import Node
from ansible_collections.gpufleet.cluster.plugins.module_utils._slurm.node import site_drain
from tests.support.on_cloud import run_module
from tests.support.runs import FIRST
from tests.support.watched_host import WatchedHost


@pytest.fixture
def host(tmp_path, monkeypatch):
    def update(_names, state, reason):
        made.node = replace(made.node, flags=("DRAIN",) * (state == "DRAIN"), reason=reason)

    made = WatchedHost(tmp_path, monkeypatch)
    made.containers = []
    made.program("systemctl", "printf 'LoadState=loaded\\nActiveState=active\\n'")
    monkeypatch.setattr(slurm_cli, "update", update)
    monkeypatch.setattr(slurm_cli, "find", lambda _: [made.node])
    monkeypatch.setattr(site_drain.installation, "adopt", lambda _: None)
    monkeypatch.setattr(workload.facts, "read", lambda: SimpleNamespace(answers=True, ignored=()))
    monkeypatch.setattr(workload.cuda_check, "failure", lambda _: None)
    monkeypatch.setattr(workload.fabric_state, "RESET_PENDING", str(tmp_path / "reset-pending"))
    monkeypatch.setattr(workload.kernel, "gpu_users", lambda _: [])
    docker = SimpleNamespace(find=lambda: None, containers=lambda _: made.containers, live=lambda: Live({}, "runc"))
    monkeypatch.setattr(workload, "daemon", docker)
    return made


def node_hold(state, **arguments):
    node_holds.take(Host(), FIRST)
    return run_module("node_hold", state=state, owner=asdict(FIRST), **arguments)


def test_an_idle_node_is_held_until_it_is_released(host):
    steps = [("held", True, True), ("held", False, True), ("released", True, False), ("released", False, False)]
    for state, changed, drained in steps:
        result = node_hold(state)
        assert (result["changed"], result["work"], host.node.has_drain) == (changed, [], drained)


@pytest.mark.parametrize("may_wait", [False, True])
def test_a_busy_node_is_given_back_at_once(host, may_wait):
    host.node, host.containers = Node("gpu1", jobs=tuple("1234567")), [Container("web", "nvidia", True)]
    result = node_hold("held", may_wait=may_wait)
    assert ("since the plan, which rules out maintenance: Slurm jobs 1, 2" in result.get("msg", "")) != may_wait
    assert result["work"] == ["Slurm jobs 1, 2, 3, 4, 5 and 2 more", "container web"]
    assert (result["changed"], host.node.has_drain, record.load(Host()).held_node) == (False, False, None)


def test_a_resume_counts_as_a_change_even_if_the_node_then_stays_silent(host, monkeypatch):
    def silent(*_):
        raise FleetError("gpu1 does not respond")

    monkeypatch.setattr(drains, "wait_until_responding", silent)
    node_hold("held")
    result = node_hold("released")
    assert (result["failed"], result["changed"], host.node.has_drain) == (True, True, False)


def test_a_refusal_says_how_many_containers_it_does_not_name(host):
    host.containers = [Container(name, "nvidia", True) for name in "abcdefg"]
    with pytest.raises(Refusal, match=r"a, b, c, d, e and 2 more\."):
        workload.guard_daemon_reload(Host())


@pytest.mark.parametrize("fault", ["cuda", "fabric"])
def test_a_node_whose_gpus_only_look_well_is_not_released(host, monkeypatch, fault):
    node_hold("held")
    if fault == "cuda":
        monkeypatch.setattr(workload.cuda_check, "failure", lambda _: "CUDA does not start.")
    else:
        workload.fabric_state.note_stop()
    assert (node_hold("released")["changed"], host.node.has_drain) == (False, True)
