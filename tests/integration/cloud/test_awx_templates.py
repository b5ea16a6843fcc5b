"""The templates that work on AWS, through ansible-runner. The scenario `capacity` covers the head node."""

import json

import pytest

from tests.support.ecs_tasks import container, task
from tests.support.on_awx import BUY, Awx, Project
from tests.support.on_cloud import later

pytestmark = pytest.mark.thorough
WORKFLOW = "Buy a Capacity Block"
CLUSTER = {"pcluster_capacity_cluster_name": "lab"}
BLOCK = {**CLUSTER, "pcluster_capacity_block_name": "llm"}
TERMS = ("instance_type", "instance_count", "availability_zone", "start_date", "end_date")


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    return Project(tmp_path_factory.mktemp("awx"))


@pytest.fixture
def awx(project, cloud):
    cloud.ask("add_cluster", name="lab")
    # Another block's, of which nothing may reach the one in the survey.
    other = {"name": "other", "reservation_id": "cr-0123", "extend_to": later(days=90)}
    return Awx(project.runner(pcluster_capacity_manage_slurm=False, pcluster_capacity_block=other))


def stored_config(cloud):
    config = str(cloud.info()["config"])
    # Reading it has narrowed the cloud's permissions to one module's.
    cloud.set(allowed=None)
    return config


def test_a_block_from_its_approval_to_its_release(awx, cloud):
    def approve(jobs):
        assert "To pay: 3,072.00 USD" in jobs["offer"].said
        return not cloud.sold()

    succeeded, jobs = awx.launch_workflow(WORKFLOW, approve, **BUY, pcluster_capacity_block_start_after=later(days=2))
    assert succeeded, jobs
    approved = jobs["offer"].artifacts["pcluster_capacity_approved_offering"]
    bought = jobs["buy"].artifacts["pcluster_capacity_reservation"]
    assert [bought[term] for term in TERMS] == [approved[term] for term in TERMS]
    assert (len(cloud.sold()), "Paid: 3,072.00 USD" in jobs["buy"].said) == (1, True)
    assert bought["capacity_reservation_id"] in stored_config(cloud)

    assert "Nothing to pay" in awx.launch("Attach a Capacity Block", **BLOCK, pcluster_capacity_queues="train").said
    released = awx.launch("Release a Capacity Block", **BLOCK, pcluster_capacity_release_to="removed")
    assert bought["capacity_reservation_id"] not in stored_config(cloud), released.said


@pytest.mark.parametrize(
    ("market", "saying"),
    [({"offers_dearer_by": 1}, "now costs 3,073.00"), ({"offers_end_hours_later": 24}, "is not available")],
)
def test_an_offer_that_changes_after_the_approval_buys_nothing(awx, cloud, market, saying):
    succeeded, jobs = awx.launch_workflow(WORKFLOW, lambda _: cloud.set(**market) or True, **BUY)
    assert (succeeded, cloud.sold(), cloud.parameters()) == (False, {}, {})
    assert saying in jobs["buy"].said


def test_an_approval_that_showed_no_payment_allows_none(awx, cloud):
    block = cloud.add_block("llm")

    def approve(jobs):
        assert "Nothing to pay" in jobs["offer"].said
        cloud.ask("forget", reservation_id=block)
        return True

    succeeded, jobs = awx.launch_workflow(WORKFLOW, approve, **BUY)
    assert (succeeded, cloud.sold()) == (False, {})
    assert "no payment was approved" in jobs["buy"].said


def test_the_buying_template_alone_buys_nothing_though_the_inventory_names_a_price(project, cloud):
    cloud.ask("add_cluster", name="lab")
    block = {key.removeprefix("pcluster_capacity_block_"): value for key, value in BUY.items() if "_block_" in key}
    awx = Awx(project.runner(pcluster_capacity_block=block, pcluster_capacity_manage_slurm=False))
    job = awx.launch("Attach a Capacity Block", ok=False, **BLOCK, pcluster_capacity_queues="train")
    assert ("no payment was approved" in job.said, cloud.sold()) == (True, {})


def test_the_fleet_stops_only_with_consent_and_starts(awx, cloud):
    name = "Start or stop a compute fleet"
    assert "terminates 1" in awx.launch(name, ok=False, **CLUSTER, pcluster_capacity_fleet_state="stopped").said
    for state in ("stopped", "running"):
        awx.launch(name, **CLUSTER, pcluster_capacity_fleet_state=state, pcluster_capacity_allow_terminate="true")
        assert cloud.pcluster("describe-compute-fleet")["status"] == state.upper()


def test_an_ecs_cluster_comes_and_goes_and_a_task_fits(awx, project, cloud):
    def active():
        found = cloud.client("ecs").describe_clusters(clusters=["awx"])["clusters"]
        return [cluster["status"] for cluster in found] == ["ACTIVE"]

    job = awx.launch("Deploy an ECS cluster", ecs_gpu_cluster_name="awx")
    assert (job.artifacts["ecs_gpu_cluster_result"]["cluster"], active()) == ("awx", True)
    awx.launch("Deploy an ECS cluster", ecs_gpu_cluster_name="awx", ecs_gpu_cluster_state="absent")
    assert not active()

    (project.root / "app.json").write_text(json.dumps(task(container(memory=6000))))
    answers = {"ecs_task_fit_file": "app.json", "ecs_task_fit_instance_type": "g4dn.xlarge"}
    assert int(awx.launch("Check that an ECS task fits", **answers).artifacts["ecs_task_fit_task_count"]) == 2
