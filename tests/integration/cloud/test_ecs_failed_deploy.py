"""A deploy that fails or hangs, on moto under a fake of CloudFormation's rollback."""

import json
import uuid

import pytest

from ansible_collections.gpufleet.cluster.plugins.module_utils._aws import session
from ansible_collections.gpufleet.cluster.plugins.module_utils._host.commands import wait_for
from tests.support.ecs_tasks import container, task
from tests.support.fake_failing_stack import BREAKER, PULL, QUOTA, FailingStack

MODULE = "ecs_gpu_stack"
pytestmark = pytest.mark.slow


@pytest.fixture
def stack(cloud, monkeypatch):
    monkeypatch.setattr(session, "poll", lambda obstacle, timeout: wait_for(obstacle, timeout, 0))
    return FailingStack(cloud, f"ecs-{uuid.uuid4().hex[:8]}", monkeypatch)


def request(stack, **options):
    tasks = [{"task_definition": task(container("1"), memory=512)}]
    return {"name": stack.name, "tasks": tasks, "wait_timeout": 30, **options}


def exists(stack):
    found = stack.cloud.client("cloudformation").describe_stacks()["Stacks"]
    return stack.name in [each["StackName"] for each in found]


def left_in(stack, status):
    """As a run that timed out or was killed leaves it."""
    stack.cloud.run(MODULE, **request(stack))
    stack.status = status
    assert len(stack.instances()) == 2


@pytest.mark.parametrize("ending", ["ROLLBACK_COMPLETE", "ROLLBACK_FAILED"])
def test_a_mistyped_image_is_shown_and_leaves_no_instance(cloud, stack, ending):
    stack.bad_image, stack.rollback_ends_in = True, ending
    said = cloud.fail(MODULE, f"ended in {ending}", **request(stack))["msg"]
    assert [
        each for each in (BREAKER, "A task of app stopped", PULL, "What it made is removed") if each not in said
    ] == []
    assert stack.groups() == []
    assert cloud.run(MODULE, **request(stack))["changed"]
    assert len(stack.instances()) == 2


def test_the_next_deploy_cleans_up_a_rollback_that_hangs(cloud, stack):
    left_in(stack, "ROLLBACK_IN_PROGRESS")
    stack.bad_image, former = True, stack.instances()
    assert "add Cluster" in cloud.run(MODULE, check=True, **request(stack))["changes"]
    assert stack.instances() == former
    assert PULL in cloud.run(MODULE, **request(stack))["warnings"]
    assert (stack.status, set(stack.instances()) & set(former)) == (None, set())


@pytest.mark.parametrize(
    "status", ["CREATE_IN_PROGRESS", "ROLLBACK_IN_PROGRESS", "UPDATE_IN_PROGRESS", "DELETE_IN_PROGRESS"]
)
def test_absent_ends_what_the_stack_is_doing(cloud, stack, status):
    left_in(stack, status)
    assert cloud.run(MODULE, check=True, name=stack.name, state="absent")["changed"]
    assert (stack.status, len(stack.instances())) == (status, 2)
    assert cloud.run(MODULE, name=stack.name, state="absent", wait_timeout=30)["changed"]
    assert (exists(stack), stack.groups()) == (False, [])


def test_a_rollback_ends_no_task_of_someone_else(cloud, stack):
    left_in(stack, "ROLLBACK_IN_PROGRESS")
    ecs, document = cloud.client("ecs"), json.dumps({"instanceId": stack.instances()[0]})
    ecs.register_container_instance(cluster=stack.name, instanceIdentityDocument=document)
    ecs.register_task_definition(**task(container(memory=100)))
    ecs.run_task(cluster=stack.name, taskDefinition="app")
    for state in ("present", "absent"):
        cloud.refuse(MODULE, "would end the tasks.*ecs_gpu_cluster_allow_terminate", **request(stack, state=state))
    assert len(stack.instances()) == 2


def test_a_quota_of_0_ends_the_create_at_once(cloud, stack):
    stack.launch_failure = QUOTA.format(0)
    cloud.fail(MODULE, "was removed before it was complete.*vCPU limit of 0 .*Service Quotas", **request(stack))
    assert (exists(stack), stack.groups()) == (False, [])


def test_a_launch_that_may_yet_work_is_waited_for_and_its_failure_shown(cloud, stack):
    stack.launch_failure = QUOTA.format(8)
    cloud.fail(MODULE, "still CREATE_IN_PROGRESS.*state=absent.*vCPU limit of 8 ", **request(stack, wait_timeout=1))
    denied = ["autoscaling:DescribeScalingActivities"]
    cloud.fail(MODULE, f"still CREATE.*permission {denied[0]}", denied=denied, **request(stack, wait_timeout=1))
    stack.status = None
    assert "vCPU limit of 8 " in cloud.run(MODULE, **request(stack))["warnings"]
    assert cloud.run(MODULE, denied=denied, **request(stack))["warnings"] == ""


def test_a_failed_update_keeps_its_instances(cloud, stack):
    left_in(stack, "UPDATE_ROLLBACK_IN_PROGRESS")
    former = stack.instances()
    assert not cloud.run(MODULE, **request(stack))["changed"]
    assert stack.instances() == former
