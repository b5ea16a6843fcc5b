"""What a capacity playbook closes and reopens, on a real slurmctld 22.05."""

import pytest

from ansible_collections.gpufleet.cluster.plugins.module_utils._slurm.client import partitions, reservations
from ansible_collections.gpufleet.cluster.plugins.modules import slurm_head_node, slurm_partition
from tests.support import slurm_controller
from tests.support.on_cloud import run_module

pytestmark = pytest.mark.slow


@pytest.fixture
def controller(tmp_path):
    with slurm_controller.running(slurm_controller.programs(), tmp_path) as made:
        yield made


@pytest.fixture
def host(controller, tmp_path, monkeypatch):
    made = slurm_controller.host_with(controller.programs, tmp_path / "root", controller.folder)
    for module in (slurm_head_node, slurm_partition):
        monkeypatch.setattr(module, "host_of", lambda _module: made)
    return made


def states(host):
    return [found.state for found in partitions.find(host).values()]


def test_all_is_closed_before_any_job_is_waited_for(controller, host):
    job = controller.allocate("g5", "b")
    said = run_module("slurm_head_node", state="closed", queues=["b"], nodes=["g1"], wait_timeout=0)["running"]
    assert said.startswith(f"b still runs the jobs {job} ")
    assert (states(host), reservations.find(host)["gpufleet-leaving"].nodes) == (["UP", "DOWN"], {"g1"})
    assert run_module("slurm_head_node", state="reopened")["changed"]
    assert (states(host), reservations.find(host), host.exists(partitions.CLOSED)) == (["UP", "UP"], {}, False)


def test_only_its_name_reopens_a_partition_that_is_closed_for_an_update(host):
    run_module("slurm_partition", name=["a"], state="closed")
    assert run_module("slurm_head_node", state="closed", queues=["b"], wait_timeout=0)["running"] == ""
    assert "closed b for an update" in run_module("slurm_partition", state="reopened")["warnings"]
    assert states(host) == ["UP", "DOWN"]
    assert "may be lost" in run_module("slurm_partition", name=["b"], state="reopened")["warnings"]
    assert (states(host), host.exists(partitions.CLOSED)) == (["UP", "UP"], False)
