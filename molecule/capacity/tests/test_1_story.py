"""One block, in order: scheduled, active, extended, near its end, released."""

from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta

import pytest

from tests.support.configs import queues
from tests.support.on_cloud import Cloud, later
from tests.support.on_head_node import cancel_all, field, job_state, partition_state, running, stays_pending
from tests.support.on_lab import controller, eventually, playbook

cloud = Cloud()


@pytest.fixture(autouse=True)
def _no_job_is_left():
    yield
    cloud.set(allowed=None)
    cancel_all()


def block():
    return next(iter(cloud.sold().values()))


def guard():
    return f"gpufleet-end-{block()['CapacityReservationId']}"


def guard_is_at_the_blocks_termination():
    end = cloud.client("ec2").describe_capacity_reservations()["CapacityReservations"][0]["EndDate"]
    return field("reservation", guard(), "StartTime") == f"{end - timedelta(minutes=30):%Y-%m-%dT%H:%M:%S}"


def test_one_block_is_bought_in_the_clusters_zone_and_jobs_wait_for_it():
    [bought] = cloud.sold().values()
    assert (bought["State"], bought["AvailabilityZone"]) == ("scheduled", "us-east-1a")
    assert guard_is_at_the_blocks_termination()
    assert "MAINT" not in field("reservation", guard(), "Flags")
    assert field("reservation", guard(), "Nodes") == field("partition", "train", "Nodes")
    job = stays_pending("train", "--time=10")
    cloud.ask("start_blocks")
    eventually(lambda: job_state(job) == "RUNNING")


def test_a_job_that_would_not_finish_starts_only_once_the_block_is_extended():
    playbook("use_capacity_block")
    assert guard_is_at_the_blocks_termination()
    default = running("train", "--time=60")
    assert field("partition", "train", "DefaultTime") == "1-00:00:00"
    long = stays_pending("train", "--time=2-12")
    assert playbook(
        "use_capacity_block", block={"name": "llm", "extend_to": later(days=3), "max_total_price": "5000"}
    ).changed
    assert guard_is_at_the_blocks_termination()
    eventually(lambda: job_state(long) == "RUNNING")
    assert (job_state(default), len(cloud.sold())) == ("RUNNING", 1)


def test_only_the_jobs_that_will_overrun_are_listed_and_signalled_once():
    def trapping(name):
        return f"trap 'echo x >> /tmp/{name}' USR1; while :; do sleep 0.5; done"

    long, short = (
        running("train", "--time=600", script=trapping("long")),
        running("train", "--time=5", script=trapping("short")),
    )
    cloud.ask("end_blocks", seconds_left=45 * 60)
    said = playbook("use_capacity_block", signal="B:USR1@1200").said
    assert f"Z: {long} (admin, until " in said
    assert f"{short} (admin" not in said
    eventually(lambda: controller.host.file("/tmp/long").exists)
    controller.sh("systemctl start gpufleet-signal-jobs; sleep 1")
    assert (controller.text("/tmp/long"), controller.host.file("/tmp/short").exists) == ("x\n", False)
    assert [job_state(long), job_state(short)] == ["RUNNING"] * 2


def test_deactivating_never_takes_a_job():
    job, nodes = running("train", "--time=5"), cloud.instances()
    said = playbook("release_capacity_block", ok=False, release_to="inactive", job_timeout=1).said
    assert f"still runs the jobs {job} (admin" in said
    assert (job_state(job), partition_state("train"), cloud.instances()) == ("RUNNING", "UP", nodes)
    cancel_all()
    playbook("release_capacity_block", release_to="inactive")
    assert partition_state("train") == "INACTIVE"
    eventually(lambda: len(cloud.instances()) == 1)
    playbook("use_capacity_block")
    running("train", "--time=5")


def test_a_queue_is_not_removed_under_a_waiting_job():
    job = stays_pending("train", "--time=600")
    assert (
        f"would lose the waiting jobs {job} " in playbook("release_capacity_block", ok=False, release_to="removed").said
    )
    assert (job_state(job), partition_state("train")) == ("PENDING", "UP")


def finishing(partition):
    """A job that ends once /tmp/finish exists, and then says so."""
    controller.sh("rm -f /tmp/finish /tmp/finished")
    return running(partition, "--time=5", script="until [ -e /tmp/finish ]; do sleep 0.3; done; touch /tmp/finished")


def waits_for_its_job(partition, name, **variables):
    finishing(partition)
    stored = cloud.info()["config"]
    cloud.set(allowed=None)
    with ThreadPoolExecutor() as pool:
        run = pool.submit(playbook, name, **variables)
        eventually(lambda: partition_state(partition) == "DOWN" or run.done(), 120)
        controller.sh("sleep 4")
        assert not run.done()
        controller.sh("touch /tmp/finish")
        run.result()
    assert controller.host.file("/tmp/finished").exists
    assert cloud.info()["config"] != stored
    assert (partition_state(partition), cloud.info()["fleet_status"]) == ("UP", "RUNNING")


def test_release_to_on_demand_waits_for_the_queues_job_and_spares_other_queues():
    other = running("cpu")
    waits_for_its_job("train", "release_capacity_block", release_to="ondemand")
    config = cloud.info()["config"]
    assert (queues(config)["train"]["CapacityType"], "TERMINATE" in config) == ("ONDEMAND", False)
    assert "# for preparing data" in config
    assert (job_state(other), len(cloud.instances())) == ("RUNNING", 1)
    assert "gpufleet" not in controller.sh("scontrol show reservation; ls /etc/gpufleet/signals")


SECOND = {
    "name": "second",
    "instance_type": "p4d.24xlarge",
    "instance_count": 1,
    "duration_hours": 24,
    "max_total_price": 900,
}


def test_nothing_is_bought_without_the_head_node():
    said = playbook("use_capacity_block", ok=False, block=SECOND, queues="new", head_node="gpu1").said
    assert "UNREACHABLE" in said
    assert len(cloud.sold()) == 1


def test_a_fleet_stop_waits_for_all_jobs_and_an_admins_closed_partition_stays_closed():
    controller.sh("scontrol update PartitionName=train State=DOWN")
    waits_for_its_job("cpu", "use_capacity_block", block=SECOND, queues="cpu", allow_fleet_stop="true")
    assert queues(cloud.info()["config"])["cpu"]["ComputeResources"][0]["InstanceType"] == "p4d.24xlarge"
    assert partition_state("train") == "DOWN"


def test_the_fleet_stops_with_consent_and_starts():
    cloud.ask("start_blocks")
    eventually(cloud.instances)
    assert "allow_terminate" in playbook("set_pcluster_fleet_state", ok=False, fleet_state="stopped").said
    playbook("set_pcluster_fleet_state", fleet_state="stopped", allow_terminate="yes")
    assert (cloud.instances(), partition_state("cpu")) == (set(), "INACTIVE")
    playbook("set_pcluster_fleet_state", fleet_state="running")
    assert partition_state("cpu") == "UP"
