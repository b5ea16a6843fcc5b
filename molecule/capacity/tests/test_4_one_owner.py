"""A release whose update hangs, and a second run that has nothing to do."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.support.on_cloud import Cloud
from tests.support.on_head_node import cancel_all, job_state, partition_state, submit
from tests.support.on_lab import controller, eventually, module, playbook

pytestmark = pytest.mark.thorough
cloud = Cloud()
NOTHING_TO_DO = {"block": {"name": "second"}, "queues": "cpu"}


def stack_status():
    return cloud.client("cloudformation").describe_stacks(StackName="lab")["Stacks"][0]["StackStatus"]


def test_a_closed_queue_outlasts_a_second_run_and_expired_credentials():
    cloud.set(allowed=None, stack_outcome="UPDATE_IN_PROGRESS")
    release = {"block": {"name": "following"}, "queues": {}, "release_to": "ondemand"}
    try:
        with ThreadPoolExecutor() as pool:
            first = pool.submit(playbook, "release_capacity_block", ok=False, wait_timeout=150, **release)
            eventually(lambda: stack_status() == "UPDATE_IN_PROGRESS" or first.done(), 180)
            job, nodes = submit("wide", "--time=5"), cloud.instances()
            second = playbook("use_capacity_block", ok=False, **NOTHING_TO_DO)
            assert "The cluster lab is held by release_capacity_block, run by " in second.said
            assert not module("slurm_partition", "controller", state="reopened")["changed"]
            assert (first.done(), partition_state("wide"), job_state(job)) == (False, "DOWN", "PENDING")
            cloud.set(faults=[{"action": "*", "times": 1000, "code": "ExpiredToken"}])
            said = first.result().said
        assert "ExpiredToken" in said
        assert "What was closed (wide) stays closed until the stack is stable" in said
        assert (partition_state("wide"), job_state(job)) == ("DOWN", "PENDING")
        cloud.set(faults=[], stack_outcome=None)
        playbook("use_capacity_block", **NOTHING_TO_DO)
        assert (partition_state("wide"), job_state(job), len(nodes - cloud.instances())) == ("UP", "PENDING", 1)
        assert (cloud.holder(), "TERMINATE" in cloud.info()["config"]) == (None, False)
        assert not controller.host.file("/var/lib/gpufleet/closed-partitions.json").exists
    finally:
        cloud.set(allowed=None, faults=[], stack_outcome=None)
        cancel_all()
