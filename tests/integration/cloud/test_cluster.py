import os
import shutil

import pytest

from tests.support.on_cloud import run_module
from tests.support.on_lab import eventually

MODULE = "pcluster_cluster"


class File:
    def __init__(self, cloud, path):
        self.cloud, self.path = cloud, path
        path.write_text(cloud.ask("ids")["config"])
        self.request = {"cluster_name": "lab", "config_file": str(path)}

    def edit(self, **arguments):
        result = run_module("pcluster_config_queue", config_file=str(self.path), **arguments)
        assert result["changed"], result
        return self.request

    def on_block(self, block):
        return self.edit(
            queue="gpu", capacity_type="capacity_block", reservation_id=block, instance_type="p5.48xlarge", count=2
        )

    def deploy(self, **options):
        self.cloud.ask("add_cluster", name="lab", config=self.path.read_text(), **options)


@pytest.fixture
def file(cloud, tmp_path):
    return File(cloud, tmp_path / "cluster.yaml")


@pytest.mark.slow
def test_create_and_delete(cloud, file):
    text = file.path.read_text()
    file.path.write_bytes(text.replace("\n", "\r\n").encode("utf-8-sig"))
    assert cloud.info() | {"invocation": None} == {
        "exists": False,
        "changed": False,
        "warnings": "",
        "invocation": None,
    }
    assert cloud.run(MODULE, **file.request)["status"] == "CREATE_COMPLETE"
    ours, theirs = cloud.info(), cloud.pcluster("describe-cluster")
    assert (
        ours["status"],
        ours["fleet_status"],
        ours["version"],
        ours["head_node"]["instance_id"],
        ours["config"],
    ) == (
        *(theirs[key] for key in ("clusterStatus", "computeFleetStatus", "version")),
        theirs["headNode"]["instanceId"],
        text,
    )
    assert not cloud.run(MODULE, **file.request)["changed"]
    eventually(cloud.instances)
    cloud.refuse(MODULE, "terminates 1 compute node", cluster_name="lab", state="absent")
    delete = {"cluster_name": "lab", "state": "absent", "allow_terminate": True}
    assert cloud.run(MODULE, check=True, **delete)["changed"]
    assert cloud.run(MODULE, **delete)["changed"]
    assert not cloud.info()["exists"]
    assert not cloud.run(MODULE, **delete)["changed"]


@pytest.mark.slow
def test_the_stack_says_whether_a_deletion_failed_and_not_pcluster(cloud, file):
    file.deploy()
    delete = {"cluster_name": "lab", "state": "absent", "allow_terminate": True}
    fault = {"action": "cloudformation:DeleteStack", "code": "ValidationError"}
    cloud.set(faults=[fault])
    cloud.fail(MODULE, "pcluster failed", **delete)
    cloud.set(faults=[{**fault, "takes_effect": True}])
    assert cloud.run(MODULE, **delete)["changed"]
    assert not cloud.info()["exists"]


@pytest.mark.slow
def test_another_instance_type_needs_consent_and_a_rolled_back_update_restarts_the_fleet(cloud, file):
    file.deploy()
    stored, nodes = file.path.read_text(), cloud.instances()
    request = file.edit(queue="cpu", instance_type="c5.xlarge")
    refused = cloud.refuse(
        MODULE, r"must stop for this change: .*\[small\].InstanceType.*pcluster_capacity_allow_fleet_stop", **request
    )
    assert (refused["needs_fleet_stop"], cloud.instances()) == (True, nodes)
    cloud.set(stack_outcome="UPDATE_ROLLBACK_COMPLETE")
    failed = cloud.fail(MODULE, "UPDATE_ROLLBACK_COMPLETE.*FAILURE signal.*put back", **request, allow_fleet_stop=True)
    assert failed["events"] == ["HeadNodeWaitCondition UPDATE_FAILED: Received FAILURE signal from the head node"]
    info = cloud.info()
    assert (info["status"], info["fleet_status"], info["config"]) == ("UPDATE_FAILED", "RUNNING", stored)
    assert cloud.parameters() == {}


@pytest.mark.slow
def test_a_run_killed_with_the_fleet_stopped_is_finished_by_the_next(cloud, file):
    file.deploy()
    request = {**file.edit(queue="cpu", instance_type="c5.xlarge"), "allow_fleet_stop": True}
    cloud.kill(MODULE, lambda _, sent, answered: answered and "STOP_REQUESTED" in str(sent.body), **request)
    eventually(lambda: cloud.info()["fleet_status"] == "STOPPED")
    cloud.set(stack_outcome="UPDATE_IN_PROGRESS")
    cloud.fail(MODULE, "still UPDATE_IN_PROGRESS.*next run will start the fleet", **request, wait_timeout=1)
    cloud.set(stack_outcome=None)
    assert cloud.run(MODULE, **request)["changed"]
    info = cloud.info()
    assert (info["fleet_status"], info["config"], cloud.parameters()) == ("RUNNING", file.path.read_text(), {})
    assert not cloud.run(MODULE, **request)["changed"]


@pytest.mark.slow
def test_a_stopped_fleet_stays_stopped_and_a_strategy_alone_is_stored(cloud, file):
    file.edit(queue_update_strategy="terminate")
    file.deploy()
    cloud.set_fleet("STOPPED")
    assert cloud.run(MODULE, **file.edit(queue_update_strategy="drain"), allow_fleet_stop=True)["changed"]
    assert (cloud.info()["fleet_status"], cloud.info()["config"]) == ("STOPPED", file.path.read_text())


@pytest.mark.slow
def test_what_a_running_fleet_cannot_take(cloud, file):
    file.edit(queue_update_strategy="terminate")
    file.deploy()
    cloud.refuse(
        MODULE, "TERMINATE, this change terminates up to 1 compute node", **file.edit(queue="cpu", capacity_type="spot")
    )
    cloud.set_fleet("PROTECTED")
    cloud.refuse(
        MODULE,
        "PROTECTED.*could not be put back",
        **file.edit(queue_update_strategy="compute_fleet_stop"),
        allow_fleet_stop=True,
    )
    file.path.write_text(file.path.read_text().replace("ubuntu2204", "ubuntu2404"))
    cloud.refuse(MODULE, "even with the fleet stopped. Image.Os", **file.request, allow_fleet_stop=True)
    file.path.write_text(file.path.read_text().replace("MaxCount: 2", "MaxCount: 0"))
    cloud.refuse(MODULE, "pcluster rejects the config.*MaxCount", **file.request)


@pytest.mark.slow
def test_a_forgotten_reservation_leaves_the_cluster_manageable(cloud, file):
    block = cloud.add_block()
    file.on_block(block)
    file.deploy()
    cloud.ask("forget", reservation_id=block)
    assert not cloud.run(MODULE, **file.request)["changed"]
    cloud.refuse(
        MODULE, f"line .*gpu/p5-48xlarge names {block}, which EC2 does not know", **file.edit(queue="cpu", count=3)
    )
    assert cloud.run("pcluster_fleet", cluster_name="lab", state="stopped", allow_terminate=True)["changed"]
    planned = cloud.run(MODULE, check=True, **file.edit(queue="gpu", capacity_type="ondemand"))
    assert {
        "parameter": "Scheduling.SlurmQueues[gpu].CapacityType",
        "before": "CAPACITY_BLOCK",
        "after": "ONDEMAND",
    } in planned["change_set"]


@pytest.mark.slow
def test_a_wrong_version_and_a_missing_program_are_named(cloud, file, monkeypatch, tmp_path):
    file.deploy(version="3.15.1")
    request = file.edit(queue="cpu", count=3)
    cloud.refuse(MODULE, "pcluster is version 3.16.1, and lab needs 3.15.1.*aws-parallelcluster==3.15.1", **request)
    cloud.refuse(
        MODULE,
        "/nowhere/pcluster is not installed.*pcluster_capacity_executable",
        **request,
        executable="/nowhere/pcluster",
    )
    wrapper = shutil.which("pcluster")
    monkeypatch.setenv(
        "PATH", os.pathsep.join(folder for folder in os.get_exec_path() if not shutil.which("node", path=folder))
    )
    cloud.refuse(MODULE, "needs Node.js", **request, executable=wrapper)


def test_a_paid_block_is_not_dropped_unasked(cloud, file):
    without, block = file.path.read_text(), cloud.add_block(starts=24)
    file.on_block(block)
    file.deploy()
    file.path.write_text(without)
    cloud.refuse(MODULE, f"take the block {block} .* out of the cluster", **file.request, allow_fleet_stop=True)
    delete = {"cluster_name": "lab", "state": "absent", "allow_terminate": True}
    cloud.refuse(MODULE, f"take the block {block}", **delete, allow_drop_blocks=["cr-01"])
    assert cloud.run(MODULE, check=True, **delete, allow_drop_blocks=[block])["changed"]


@pytest.mark.parametrize(
    ("block", "saying"),
    [
        ({"starts": -48, "ends": -1}, "is expired"),
        ({"ends": 0.4}, "is at its end"),
        ({"state": "payment-failed"}, "is payment-failed"),
        ({"state": "payment-pending"}, "is payment-pending"),
    ],
)
def test_a_block_that_pcluster_would_accept_is_refused(cloud, file, block, saying):
    cloud.set(payment="hangs")
    file.deploy()
    cloud.refuse(MODULE, saying, **file.on_block(cloud.add_block(**block)))


def test_a_block_under_ondemand_is_refused(cloud, file):
    request = file.edit(queue="cpu", capacity_type="ondemand", reservation_id=cloud.add_block())
    cloud.refuse(MODULE, "cpu needs CapacityType: CAPACITY_BLOCK", **request)


def test_a_failed_rollback_says_how_to_continue(cloud, file):
    file.deploy()
    cloud.set(stack_outcome="UPDATE_ROLLBACK_FAILED")
    cloud.client("cloudformation").update_stack(StackName="lab", TemplateURL="https://unused.invalid/t")
    cloud.refuse(MODULE, "continue-update-rollback --region us-east-1 --stack-name lab", **file.request)
    assert (cloud.info()["status"], cloud.info()["fleet_status"]) == ("UPDATE_FAILED", "UNKNOWN")
    cloud.client("cloudformation").continue_update_rollback(StackName="lab")
    assert not cloud.run(MODULE, **file.request)["changed"]
