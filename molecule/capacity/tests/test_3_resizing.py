"""A queue that loses one node, and then moves to another block."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.support.on_cloud import Cloud
from tests.support.on_head_node import cancel_all, field, job_state, partition_state, running, stays_pending
from tests.support.on_lab import controller, eventually, module, playbook

pytestmark = pytest.mark.thorough
cloud = Cloud()


@pytest.fixture(autouse=True)
def _no_job_is_left():
    cloud.set(allowed=None)
    yield
    cloud.set(allowed=None, faults=[])
    cancel_all()


def reservations():
    return controller.sh("scontrol show reservation")


def test_a_smaller_count_closes_and_waits_for_only_the_node_that_goes():
    block = cloud.add_block("wide")
    playbook("use_capacity_block", block={"name": "wide"}, queues={"wide": 2})
    staying, going = (f"wide-st-cb-{block[-8:]}-{number}" for number in (1, 2))
    kept = running("wide", "--time=20", "-w", staying)
    controller.sh("rm -f /tmp/finish /tmp/finished")
    running(
        "wide", "--time=20", "-w", going, script="until [ -e /tmp/finish ]; do sleep 0.3; done; touch /tmp/finished"
    )
    shrink = {"block": {"name": "wide"}, "queues": {"wide": 1}, "allow_repoint": True, "job_timeout": 120}
    with ThreadPoolExecutor() as pool:
        run = pool.submit(playbook, "use_capacity_block", **shrink)
        eventually(lambda: "gpufleet-leaving" in reservations() or run.done(), 180)
        assert (field("reservation", "gpufleet-leaving", "Nodes"), partition_state("wide")) == (going, "UP")
        newcomer = running("wide", "--time=20")
        controller.sh(f"scancel {stays_pending('wide', '--time=5', '-w', going)}")
        assert not run.done()
        controller.sh("touch /tmp/finish")
        eventually(lambda: field("partition", "wide", "Nodes") == staying or run.done(), 180)
        # The queue stays open, so the block's end must be guarded all along.
        assert field("reservation", f"gpufleet-end-{block}", "Nodes") == staying
        run.result()
    assert (controller.host.file("/tmp/finished").exists, job_state(kept), job_state(newcomer)) == (
        True,
        "RUNNING",
        "RUNNING",
    )
    assert "gpufleet-leaving" not in reservations()


def test_a_node_in_someone_elses_reservation_closes_its_partition():
    node = field("partition", "wide", "Nodes")
    job = running("wide", "--time=20")
    module("slurm_reservation", "controller", name="team", nodes=node, users="admin", flags=["ignore_jobs", "overlap"])
    with controller.undoing("for name in team gpufleet-leaving; do scontrol delete ReservationName=$name; done"):
        waited = module("slurm_head_node", "controller", state="closed", nodes=node, wait_timeout=0)
        assert (f"{node} still runs the jobs {job} " in waited["running"], partition_state("wide")) == (True, "DOWN")
    module("slurm_partition", "controller", name="wide", state="reopened")
    assert partition_state("wide") == "UP"


def test_the_next_block_is_guarded_although_the_second_update_fails():
    block = cloud.add_block("following", TotalInstanceCount=1)
    cloud.set(faults=[{"action": "cloudformation:UpdateStack", "skip": 1, "code": "ValidationError"}])
    release = {"block": {"name": "wide"}, "queues": {}, "release_to": "block", "next_block": "following"}
    said = playbook("release_capacity_block", ok=False, **release).said
    assert "may still have QueueUpdateStrategy: TERMINATE" in said
    assert field("reservation", f"gpufleet-end-{block}", "Nodes") == field("partition", "wide", "Nodes")
    assert partition_state("wide") == "UP"
    playbook("release_capacity_block", **release)
    assert "TERMINATE" not in cloud.info()["config"]
