"""The tests run in order, from bare nodes."""

import pytest

from lab.settings import INVENTORY
from tests.support.on_awx import Awx, Project
from tests.support.on_fleet import Ecs, driver
from tests.support.on_lab import gpu1, gpu2, gpu_job

FIRST, SECOND = "550.90.07", "580.65.06"


@pytest.fixture(scope="module")
def awx(tmp_path_factory):
    project = Project(tmp_path_factory.mktemp("awx"))
    return lambda version: Awx(project.runner(INVENTORY, nvidia_driver_version=version))


@pytest.fixture(scope="module")
def ecs():
    return Ecs()


def test_converge_and_the_nightly_audit(awx):
    awx(FIRST).launch("Converge nodes")
    assert (driver(gpu1), gpu_job(gpu1)) == (FIRST, "0")
    audit = awx(FIRST).launch_schedule()
    assert (audit.ok, audit.artifacts["gpu_audit_summary"]["hosts"]) == (True, 3), audit.said
    drifted = awx(SECOND).launch("Audit", ok=False, gpufleet_hosts="gpu2", gpu_audit_fail_on=["drift"])
    assert "drift: gpu2" in drifted.said


def test_drain_and_resume(awx, ecs):
    reason = "fan {{ 6 * 7 }}"
    awx(FIRST).launch("Drain nodes", gpufleet_hosts="gpu1,ecs1", node_maintenance_reason=reason)
    assert (set(ecs.drains()), ecs.drains()["gpu1"]) == ({"gpu1", "ecs1"}, f"gpufleet: {reason}")
    resumed = awx(FIRST).launch("Resume nodes", gpufleet_hosts="gpu1,ecs1")
    assert (resumed.artifacts["node_maintenance_summary"]["counts"], ecs.drains()) == ({"resumed": 2}, {})


def test_a_failed_upgrade_is_audited_and_fails_its_workflow(awx, ecs):
    gpu1.set_hardware(bad_drivers={SECOND: "ecc"})
    succeeded, jobs = awx(SECOND).launch_workflow("Driver upgrade", lambda _: True, gpufleet_hosts="gpu1")
    gpu1.set_hardware(bad_drivers={})
    assert (succeeded, list(jobs)[3:]) == (False, ["run-1", "audit-after-failure", "failed"]), jobs
    assert jobs["run-1"].artifacts["driver_upgrade_summary"]["counts"] == {"rolled back": 1}
    assert (jobs["audit-after-failure"].ok, driver(gpu1), ecs.drains()) == (True, FIRST, {})


def test_an_upgrade_waits_for_its_approval_and_its_later_runs_end_at_once(awx, ecs):
    def approve(jobs):
        assert f"driver {FIRST} -> {SECOND}" in jobs["preview"].said
        return (driver(gpu1), ecs.drains()) == (FIRST, {})

    succeeded, jobs = awx(SECOND).launch_workflow("Driver upgrade", approve, gpufleet_hosts="gpu1")
    assert (succeeded, driver(gpu1), ecs.drains()) == (True, SECOND, {}), jobs
    assert [run for run in ("run-1", "run-2") if "Ask each host" in jobs[run].said] == ["run-1"]


def test_one_run_by_itself(awx, ecs):
    job = awx(SECOND).launch("Upgrade the driver once", gpufleet_hosts="gpu2")
    assert (job.artifacts["driver_upgrade_summary"]["done"], driver(gpu2), ecs.drains()) == (True, SECOND, {})
