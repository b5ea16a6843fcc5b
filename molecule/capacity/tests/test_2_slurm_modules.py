import functools

from tests.support.on_cloud import later
from tests.support.on_head_node import cancel_all, field, job_state, partition_state, running, stays_pending
from tests.support.on_lab import controller, module

partition = functools.partial(module, "slurm_partition", "controller")
reservation = functools.partial(module, "slurm_reservation", "controller")


def test_partition():
    job = running("cpu", "--time=5")
    assert f"with them the jobs {job} " in partition(ok=False, name="cpu", state="inactive")["msg"]
    assert "no partition typo" in partition(ok=False, name="cpu,typo", state="down")["msg"]
    change = {"name": "cpu", "state": "drain", "default_time": "2:00:00", "max_time": "1-12"}
    assert partition("--check", **change)["changed"]
    assert (partition_state("cpu"), job_state(job)) == ("UP", "RUNNING")
    assert [partition(**change)["changed"] for _ in range(2)] == [True, False]
    assert [field("partition", "cpu", key) for key in ("State", "DefaultTime", "MaxTime")] == [
        "DRAIN",
        "02:00:00",
        "1-12:00:00",
    ]
    assert partition(name="cpu", state="up", default_time="UNLIMITED", max_time="UNLIMITED")["changed"]
    cancel_all()


def test_closing_covers_a_sites_partition_on_the_same_nodes():
    controller.sh(f"scontrol create PartitionName=site Nodes={field('partition', 'cpu', 'Nodes')}")
    with controller.undoing("scancel --user admin; sleep 1; scontrol delete PartitionName=site || true"):
        job = running("site", "--time=5")
        assert (
            f"still runs the jobs {job} "
            in partition(ok=False, name="cpu", state="closed", wait=True, wait_timeout=0)["msg"]
        )
        assert [partition_state(name) for name in ("cpu", "site", "train")] == ["DOWN", "DOWN", "UP"]
        assert partition(state="reopened")["changed"]
        assert [partition_state(name) for name in ("cpu", "site")] == ["UP", "UP"]


def test_a_reservation_lists_jobs_and_moves_after_it_has_begun():
    controller.sh("scontrol show reservation | grep -o 'ReservationName=gpufleet\\S*' | xargs -rn1 scontrol delete")
    job = running("cpu")
    request = {"name": "repair", "nodes": field("partition", "cpu", "Nodes")}
    assert "ParallelCluster's" in reservation(ok=False, name="pcluster-x", state="absent")["msg"]
    assert "maint" in reservation(ok=False, **request, flags=["maint"])["msg"]
    assert reservation("--check", **request)["changed"]
    assert "repair" not in controller.sh("scontrol show reservation")
    assert [found["id"] for found in reservation(**request)["overrunning_jobs"]] == [job]
    waiting = stays_pending("cpu")
    again = reservation(**request)
    assert (again["changed"], [found["id"] for found in again["unlimited_jobs"]]) == (False, [waiting])
    start = later(days=1)
    assert reservation(**request, start_time=start, duration="4:00:00")["reservation"]["start_time"] == start
    assert (field("reservation", "repair", "StartTime"), field("reservation", "repair", "Duration")) == (
        start[:-1],
        "04:00:00",
    )
    assert (job_state(job), job_state(waiting)) == ("RUNNING", "PENDING")
    assert reservation(name="repair", state="absent")["changed"]
    assert "repair" not in controller.sh("scontrol show reservation")
    cancel_all()


def test_another_clusters_controller_is_not_taken_for_the_head_node():
    refused = module("slurm_head_node", "controller", ok=False, cluster_name="research")
    assert "Slurm cluster is lab, not research" in refused["msg"]
