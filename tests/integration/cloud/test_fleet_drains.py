"""Drains and resumes in an ECS cluster, on moto."""

import json
import re
import uuid

import pytest
from botocore import xform_name

from ansible_collections.gpufleet.cluster.plugins.module_utils._ecs import service_risk
from ansible_collections.gpufleet.cluster.plugins.module_utils._schedulers import ecs as scheduler
from ansible_collections.gpufleet.cluster.plugins.module_utils._schedulers.model import DrainRequests
from tests.support.ecs_tasks import container, task

MODULE = "fleet_drains"


class Cluster:
    def __init__(self, cloud, min_size):
        self.cloud, self.name, self.ecs = cloud, uuid.uuid4().hex, cloud.client("ecs")
        self.ecs.create_cluster(clusterName=self.name)
        self.ecs.register_task_definition(**task(container(memory=100)))
        scaling = cloud.client("autoscaling")
        scaling.create_launch_configuration(
            LaunchConfigurationName=self.name, ImageId=cloud.ask("ids")["image"], InstanceType="g4dn.xlarge"
        )
        sizes = {"MinSize": min_size, "MaxSize": 3, "DesiredCapacity": 3, "AvailabilityZones": ["us-east-1a"]}
        scaling.create_auto_scaling_group(AutoScalingGroupName=self.name, LaunchConfigurationName=self.name, **sizes)
        self.names = [
            self.ecs.register_container_instance(
                cluster=self.name, instanceIdentityDocument=json.dumps({"instanceId": each["InstanceId"]})
            )["containerInstance"]["containerInstanceArn"].rpartition("/")[2]
            for each in self.group()["Instances"]
        ]

    def group(self):
        found = self.cloud.client("autoscaling").describe_auto_scaling_groups(AutoScalingGroupNames=[self.name])
        return found["AutoScalingGroups"][0]

    def scaling(self):
        members = sorted((each["LifecycleState"], each["ProtectedFromScaleIn"]) for each in self.group()["Instances"])
        return self.group()["DesiredCapacity"], members

    def arguments(self, owner="upgrade", **requests):
        return {"scheduler": "ecs", "cluster": self.name, "requests": {"owner": owner, "names": self.names, **requests}}

    def tell(self, **requests):
        status = self.cloud.run(MODULE, **self.arguments(**requests))
        assert status["problems"] == {}
        return [next(node for node in status["nodes"] if node["name"] == name) for name in self.names]

    def owners(self, **requests):
        return [node["owner"] for node in self.tell(**requests)]

    def set_by_hand(self, name, status):
        self.ecs.update_container_instances_state(cluster=self.name, containerInstances=[name], status=status)


@pytest.fixture
def cluster(cloud):
    return Cluster(cloud, min_size=0)


def test_takes_stay_within_the_limit_and_only_our_drains_end(cluster):
    theirs, *others = cluster.names
    cluster.set_by_hand(theirs, "DRAINING")
    take = dict.fromkeys(cluster.names, "driver 550 to 580")
    assert not cluster.cloud.run(MODULE, check=True, **cluster.arguments(take=take))["changed"]
    assert cluster.owners(take=take, limit=2) == ["other", "upgrade", ""]
    assert cluster.owners(owner="user", drain=dict.fromkeys(cluster.names, "fan")) == ["other", "user", "user"]
    assert cluster.owners(drain=take, resume={others[0]: "upgrade"}) == ["other", "user", "user"]
    assert cluster.owners(resume=dict.fromkeys(cluster.names, "user")) == ["other", "", ""]


def test_runs_at_once_do_not_exceed_the_limit(cluster):
    cluster.cloud.together(MODULE, *(cluster.arguments(take={name: "x"}, limit=1) for name in cluster.names))
    assert cluster.owners().count("upgrade") <= 1


def test_a_standalone_task_is_work_with_no_end(cluster):
    arn = cluster.ecs.start_task(cluster=cluster.name, taskDefinition="app", containerInstances=cluster.names[:1])
    work = [node["work"] for node in cluster.tell(drain={cluster.names[0]: "x"})]
    assert [[(each["id"], each["seconds_left"], each["detail"]) for each in listed] for listed in work] == [
        [(f"task {arn['tasks'][0]['taskArn'].rpartition('/')[2]}", None, "no service")],
        [],
        [],
    ]


@pytest.mark.parametrize(("min_size", "desired", "member"), [(0, 2, ("Standby", False)), (3, 3, ("InService", True))])
def test_an_emptied_instance_is_kept_from_scale_in_until_it_is_resumed(cloud, min_size, desired, member):
    cluster = Cluster(cloud, min_size)
    name, before = cluster.names[0], cluster.scaling()
    for _ in range(2):
        assert cluster.tell(drain={name: "x"}, keep=[name])[0]["kept"]
        assert cluster.scaling() == (desired, [("InService", False)] * 2 + [member])
    assert not cluster.tell(resume={name: "upgrade"})[0]["kept"]
    assert cluster.scaling() == before


def test_someone_elses_instance_is_let_go_and_stays_drained(cluster):
    name, before = cluster.names[0], cluster.scaling()
    cluster.set_by_hand(name, "DRAINING")
    cluster.tell(keep=[name])
    assert cluster.owners(resume={name: "upgrade"})[0] == "other"
    assert cluster.scaling() == before


def test_a_run_that_is_killed_after_any_write_is_undone_by_the_next(cluster, monkeypatch):
    monkeypatch.setattr(scheduler, "CLAIM_SECONDS", 0)
    name, before = cluster.names[0], cluster.scaling()
    taking, resuming = {"drain": {name: "x"}, "keep": [name]}, {"resume": {name: "upgrade"}}
    writes = [(taking, each) for each in ("PutAttributes", "UpdateContainerInstancesState", "EnterStandby")]
    writes += [(resuming, each) for each in ("UpdateContainerInstancesState", "DeleteAttributes", "ExitStandby")]
    for requests, write in writes:
        if requests is resuming:
            cluster.tell(**taking)

        def fatal(_, request, answered, write=write):
            return answered and write in f"{request.headers} {request.body}"

        cluster.cloud.kill(MODULE, fatal, **cluster.arguments(**requests))
        node = cluster.tell(**resuming)[0]
        assert (node["out"], node["kept"], cluster.scaling()) == (False, False, before), write


def refuse_exit_standby(cluster):
    cluster.cloud.set(faults=[{"action": "autoscaling:ExitStandby", "times": 999, "code": "ValidationError"}])


def test_an_instance_that_cannot_leave_standby_stays_drained(cluster):
    name, before = cluster.names[0], cluster.scaling()
    cluster.tell(drain={name: "x"}, keep=[name])
    refuse_exit_standby(cluster)
    status = cluster.cloud.run(MODULE, **cluster.arguments(resume={name: "upgrade"}))
    assert re.search("still in Standby, and billed.*raise the group's maximum size", status["problems"][name])
    assert [(node["owner"], node["kept"]) for node in status["nodes"] if node["out"]] == [("upgrade", True)]
    cluster.cloud.set(faults=[])
    assert (cluster.tell(resume={name: "upgrade"})[0]["out"], cluster.scaling()) == (False, before)


def test_a_new_drain_remembers_a_standby_that_could_not_be_ended(cluster, monkeypatch):
    monkeypatch.setattr(scheduler, "CLAIM_SECONDS", 0)
    name, before = cluster.names[0], cluster.scaling()
    cluster.tell(drain={name: "x"}, keep=[name])
    cluster.set_by_hand(name, "ACTIVE")
    refuse_exit_standby(cluster)
    assert "still in Standby" in cluster.cloud.run(MODULE, **cluster.arguments(take={name: "x"}))["problems"][name]
    cluster.cloud.set(faults=[])
    assert cluster.tell()[0]["owner"] == "upgrade"
    assert (cluster.tell(resume={name: "upgrade"})[0]["kept"], cluster.scaling()) == (False, before)


def test_missing_permissions_are_named(cluster):
    arguments = cluster.arguments(take={cluster.names[0]: "x"})
    status = cluster.cloud.run(MODULE, denied=["ecs:PutAttributes"], **arguments)
    assert "lack the permission ecs:PutAttributes" in status["problems"][cluster.names[0]]
    assert cluster.owners() == [""] * 3


@pytest.mark.parametrize(
    ("percent", "free_gpus", "saying"),
    [
        (100, 1, None),
        (50, 1, "may run with 1 of its 2 tasks (minimumHealthyPercent is 50) until its replacements have started"),
        (100, 0, "has nowhere to go: its tasks stay"),
        (0, 0, "has nowhere to go, and may run with 0 of its 2 tasks"),
    ],
)
def test_services_at_risk_are_named(percent, free_gpus, saying):
    """On made-up replies, since moto places no task of a service and counts no GPU."""
    service = {"desiredCount": 2, "deploymentConfiguration": {"minimumHealthyPercent": percent}}
    running = {"group": "service:api", "containerInstanceArn": "a", "containers": [{"gpuIds": ["GPU-0"]}]}
    free = [{"name": "GPU", "stringSetValue": ["GPU-1"] * free_gpus}]
    other = {"containerInstanceArn": "b", "status": "ACTIVE", "remainingResources": free}
    risks = service_risk.risks({"api": service}, [running], [other])
    assert [risk.startswith(f"The ECS service api {saying}") for risk in risks] == [True] * bool(saying)


class Lagging:
    """Moto's ECS, with lists that show nothing."""

    def __init__(self, cluster, empty):
        self.ecs, self.empty = cluster.ecs, empty

    def call(self, action, **arguments):
        given = {name: value for name, value in arguments.items() if value is not None}
        return getattr(self.ecs, xform_name(action.removeprefix("ecs:")))(**given)

    def items(self, action, key, **arguments):
        return [] if self.empty(action, arguments) else self.call(action, **arguments)[key]


@pytest.mark.parametrize(
    "empty",
    [
        lambda action, _: action == "ecs:ListContainerInstances",
        lambda action, arguments: action == "ecs:ListTasks" and not arguments["containerInstance"],
        lambda action, _: action == "ecs:ListTasks",
    ],
    ids=["instances", "the cluster's tasks", "all tasks"],
)
def test_an_empty_list_makes_no_instance_gone_or_empty(cluster, empty):
    busy, idle, _ = cluster.names
    cluster.ecs.start_task(cluster=cluster.name, taskDefinition="app", containerInstances=[busy])
    cluster.tell(drain={busy: "x", idle: "x"})
    requests = DrainRequests("upgrade", [busy, idle, uuid.uuid4().hex])
    status = scheduler.carry_out(Lagging(cluster, empty), cluster.name, requests, check_mode=True)
    assert {node.name: len(node.work) for node in status.nodes if node.out} == {busy: 1, idle: 0}
