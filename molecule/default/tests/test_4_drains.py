import pytest

from tests.support.on_lab import controller, gpu1, gpu2, module, restart_controller, running_job, shown, state


@pytest.fixture(autouse=True)
def _resume_afterwards():
    yield
    controller.sh("for node in gpu1 gpu2; do scontrol update nodename=$node state=resume || true; done")


def set_state(*options, **arguments):
    return module("slurm_node_state", "controller", *options, **arguments)


def test_drain_and_resume_leave_an_admins_drain_alone():
    controller.sh("scontrol update nodename=gpu2 state=drain reason='Xid 79'")
    reason = 'job=42: $(id) "quoted"'
    assert set_state("--check", name="gpu[1,2]", state="drained", reason=reason)["changed_nodes"] == ["gpu1"]
    assert "DRAIN" not in state(gpu1)
    drained = set_state(name="gpu[1,2]", state="drained", reason=reason, wait=True)
    assert [node["reason"] for node in drained["nodes"]] == [f"gpufleet: {reason}", "Xid 79"]
    assert not set_state(name=["gpu1", "gpu2"], state="drained", reason=reason)["changed"]
    resumed = set_state(name="gpu[1-2]", state="resumed", wait=True)
    assert [node["available"] for node in resumed["nodes"]] == [True, False]
    assert resumed["left_alone"] == ["gpu2"]
    assert "Reason=Xid 79 [" in shown(gpu2)
    assert set_state(name="gpu2", state="resumed", force=True)["changed"]
    assert "DRAIN" not in state(gpu2)


def test_a_node_that_was_down_is_down_again_with_its_reason():
    controller.sh("scontrol update nodename=gpu2 state=down reason='no power'")
    set_state(name="gpu2", state="drained", reason="firmware")
    set_state(name="gpu2", state="resumed")
    assert state(gpu2) & {"DOWN", "DRAIN"} == {"DOWN"}
    assert "Reason=no power [" in shown(gpu2)


def test_a_suspended_job_means_not_drained_yet():
    with running_job(gpu1) as job:
        controller.sh(f"scontrol suspend {job}")
        result = set_state(ok=False, name="gpu1", state="drained", reason="firmware", wait=True, wait_timeout=1)
        assert f"still has Slurm job {job}" in result["msg"]
        (node,) = module("slurm_node_info", "gpu2", name="gpu1")["nodes"]
        assert (node["drained"], node["jobs"], node["gpu_count"]) == (False, [job], 2)
        controller.sh(f"scontrol resume {job}")


def test_an_unknown_name_changes_no_node():
    assert "does not know gpu9" in set_state(ok=False, name="gpu1,gpu9", state="drained", reason="x")["msg"]
    assert "DRAIN" not in state(gpu1)
    assert module("slurm_node_info", "controller", name="gpu[1-9]")["unknown"] == [f"gpu{n}" for n in range(3, 10)]


def test_parallelcluster_refuses_a_drain_by_default():
    controller.write("/etc/slurm/extra.conf", "ResumeProgram=/opt/parallelcluster/scripts/slurm/slurm_resume\n")
    restart_controller()
    assert "terminates a drained node" in set_state(ok=False, name="gpu1", state="drained", reason="x")["msg"]
    assert "DRAIN" not in state(gpu1)
    assert set_state(name="gpu1", state="drained", reason="x", allow_terminate=True)["changed"]
    controller.write("/etc/slurm/extra.conf", "")
    restart_controller()
