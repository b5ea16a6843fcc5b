import pytest

MODULE = "pcluster_fleet"
STATUSES = ["RUNNING", "STOP_REQUESTED", "STOPPING", "STOPPED", "START_REQUESTED", "STARTING", "PROTECTED"]
CONSENT = {"cluster_name": "lab", "allow_terminate": True, "restart_protected": True}


@pytest.fixture(autouse=True)
def _cluster(cloud):
    cloud.ask("add_cluster", name="lab")


def test_stop_and_start(cloud):
    stop = {"cluster_name": "lab", "state": "stopped"}
    nodes = cloud.instances()
    cloud.refuse(MODULE, r"terminates 1 compute node \(queue cpu\).*pcluster_capacity_allow_terminate", **stop)
    assert cloud.run(MODULE, check=True, **stop, allow_terminate=True)["changed"]
    assert cloud.instances() == nodes
    stopped = cloud.run(MODULE, **stop, allow_terminate=True)
    assert stopped["diff"] == {"before": {"status": "RUNNING"}, "after": {"status": "STOPPED"}}
    assert (stopped["status"], cloud.instances()) == ("STOPPED", set())
    assert not cloud.run(MODULE, **stop)["changed"]
    assert cloud.run(MODULE, cluster_name="lab", state="running")["status"] == "RUNNING"
    assert len(cloud.instances()) == 1


@pytest.mark.slow
@pytest.mark.parametrize("status", STATUSES)
def test_pcluster_agrees_with_what_is_read_and_written(cloud, status):
    cloud.set(head_node_hangs=True)
    cloud.set_fleet(status)
    assert cloud.info()["fleet_status"] == status
    # Every other status comes back below, from a request that pcluster finds needless.
    if status == "PROTECTED":
        assert cloud.pcluster("describe-compute-fleet")["status"] == status
    for state, requested in (("running", "START_REQUESTED"), ("stopped", "STOP_REQUESTED")):
        cloud.set_fleet(status)
        ours = cloud.run(MODULE, **CONSENT, state=state, wait=False)
        assert ours["status"] == cloud.info()["fleet_status"]
        assert ours["changed"] == (ours["status"] != status)
        if status == "PROTECTED":
            seen = cloud.pcluster("describe-compute-fleet")
            assert (seen["status"], seen["lastStatusUpdatedTime"] != "2026-12-25T09:00:00.000Z") == (requested, True)
        cloud.set_fleet(status)
        assert cloud.pcluster("update-compute-fleet", "--status", requested)["status"] == ours["status"]


@pytest.mark.slow
def test_a_cluster_from_before_3_2(cloud):
    cloud.set(head_node_hangs=True)
    cloud.ask("add_cluster", name="old", version="3.1.5")
    item = {"Id": {"S": "COMPUTE_FLEET"}, "Status": {"S": "STOPPED"}}
    cloud.client("dynamodb").put_item(TableName="parallelcluster-old", Item=item)
    assert cloud.run(MODULE, cluster_name="old", state="running", wait=False)["changed"]
    assert cloud.pcluster("describe-compute-fleet", cluster="old")["status"] == "START_REQUESTED"


@pytest.mark.parametrize("status", ["STOP_REQUESTED", "STOPPING", "PROTECTED"])
def test_it_starts_from_a_state_on_the_move(cloud, status):
    cloud.set_fleet(status)
    assert cloud.run(MODULE, **CONSENT, state="running")["status"] == "RUNNING"


def test_a_lost_reply_to_the_request_is_no_failure(cloud):
    cloud.set(faults=[{"action": "dynamodb:UpdateItem", "takes_effect": True}])
    assert cloud.run(MODULE, **CONSENT, state="stopped")["status"] == "STOPPED"


def test_each_obstacle_has_its_own_message(cloud):
    cloud.refuse(MODULE, "no cluster other in us-east-1, account 123456789012", cluster_name="other", state="running")
    cloud.refuse(
        MODULE, "lack the permission dynamodb:GetItem", denied=["dynamodb:GetItem"], **CONSENT, state="running"
    )
    cloud.set_fleet("PROTECTED")
    refused = cloud.refuse(
        MODULE, "PROTECTED.*failed to start.*pcluster_capacity_restart_protected", cluster_name="lab", state="running"
    )
    assert refused["status"] == "PROTECTED"
    cloud.set(head_node_hangs=True)
    cloud.fail(
        MODULE, "still START_REQUESTED.*clusterstatusmgtd may be dead", **CONSENT, state="running", wait_timeout=1
    )
    cloud.client("ec2").stop_instances(InstanceIds=list(cloud.instances("HeadNode")))
    cloud.refuse(MODULE, r"head node of lab \(i-\w+\) is stopped.*delete-cluster-instances", **CONSENT, state="stopped")
