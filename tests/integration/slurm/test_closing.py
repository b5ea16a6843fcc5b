"""What a capacity playbook closes and reopens, on a real slurmctld 22.05."""

import os

import pytest

from ansible_collections.gpufleet.cluster.plugins.module_utils._host.host import Host
from ansible_collections.gpufleet.cluster.plugins.module_utils._slurm.client import partitions, reservations
from lab import slurm_programs
from tests.support import slurm_controller
from tests.support.on_cloud import run_module

pytestmark = pytest.mark.slow


@pytest.fixture(autouse=True)
def controller(tmp_path, monkeypatch):
    if problem := slurm_programs.problem():
        (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)(problem)
    programs, folder = slurm_programs.unpacked("bookworm"), tmp_path / "bin"
    folder.mkdir()
    for name in ("scontrol", "squeue"):
        (folder / name).write_text(f'#!/bin/sh\nexec {" ".join(programs.argv(name))} "$@"\n')
        (folder / name).chmod(0o755)
    monkeypatch.setenv("PATH", f"{folder}:{os.environ['PATH']}")
    monkeypatch.setenv("SLURM_CONF", str(tmp_path / "slurm.conf"))
    monkeypatch.setattr(partitions, "CLOSED", tmp_path / "closed.json")
    with slurm_controller.running(programs, tmp_path) as made:
        yield made


def states():
    return [found.state for found in partitions.find(Host()).values()]


def test_all_is_closed_before_any_job_is_waited_for(controller):
    job = controller.allocate("g5", "b")
    said = run_module("slurm_leaving_nodes", queues=["b"], nodes=["g1"], wait_timeout=0)["running"]
    assert said.startswith(f"b still runs the jobs {job} ")
    assert (states(), reservations.find(Host())["gpufleet-leaving"].nodes) == (["UP", "DOWN"], {"g1"})
    assert run_module("slurm_leaving_nodes", state="reopened")["changed"]
    assert (states(), reservations.find(Host()), partitions.CLOSED.exists()) == (["UP", "UP"], {}, False)


def test_only_its_name_reopens_a_partition_that_is_closed_for_an_update():
    run_module("slurm_partition", name=["a"], state="closed")
    assert run_module("slurm_leaving_nodes", queues=["b"], wait_timeout=0)["running"] == ""
    assert "closed b for an update" in run_module("slurm_partition", state="reopened")["warnings"]
    assert states() == ["UP", "DOWN"]
    assert "may be lost" in run_module("slurm_partition", name=["b"], state="reopened")["warnings"]
    assert (states(), partitions.CLOSED.exists()) == (["UP", "UP"], False)
