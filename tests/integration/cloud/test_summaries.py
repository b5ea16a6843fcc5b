"""What the capacity playbooks tell a person, with Ansible's default settings."""

import json
import os
import re
import subprocess

import pytest

from ansible_collections.gpufleet.cluster.plugins.module_utils._pcluster.cli import Cli, Objection, Response
from tests.support.configs import edited, on_block
from tests.support.on_cloud import later

CHANGE = "pcluster_capacity_change"
WHERE = "in account 123456789012, us-east-1"
BLOCK = {"name": "llm", "instance_type": "p5.48xlarge", "instance_count": 2, "duration_hours": 48}
BUY = {**BLOCK, "max_total_price": 5000, "availability_zone": "us-east-1a"}
TIDYING = ("ANSIBLE_CALLBACK_RESULT_FORMAT", "ANSIBLE_DISPLAY_SKIPPED_HOSTS", "ANSIBLE_STDOUT_CALLBACK")


def summary(cloud, module, **arguments):
    return " ".join(cloud.run(module, **arguments)["summary"])


def play(name, *options, **variables):
    """The output by task, in order."""
    given = {"cluster_name": "lab", "manage_slurm": False, **variables}
    prefixed = json.dumps({f"pcluster_capacity_{key}": value for key, value in given.items()})
    environment = {key: value for key, value in os.environ.items() if key not in TIDYING} | {"ANSIBLE_NOCOLOR": "1"}
    argv = ["ansible-playbook", f"gpufleet.cluster.{name}", "-e", prefixed, *options]
    done = subprocess.run(argv, env=environment, input="", capture_output=True, text=True, timeout=600)
    assert done.returncode == 0, done.stdout + done.stderr
    assert not re.search(r"censored|: (Fail|Go on)", done.stdout)
    print(done.stdout)
    return dict(re.findall(r"(?s)TASK \[(?:\S+ : )?(.*?)\] \*+\n(.*?)\n\n", done.stdout))


def test_a_purchase_an_extension_and_an_adoption_say_what_is_paid(cloud):
    offer = cloud.run("ec2_capacity_block", check=True, **BUY)["offering"]
    terms = f"the Capacity Block llm: 2 x p5.48xlarge from {offer['start_date']} to {offer['end_date']}."
    assert f"Would buy {terms} To pay: 3,072.00 USD, {WHERE}." in summary(
        cloud, "ec2_capacity_block", check=True, **BUY
    )
    assert re.match(f"Bought .* Paid: 3,072.00 USD, {WHERE}", summary(cloud, "ec2_capacity_block", **BUY))
    assert re.match(f"Nothing to pay: .* {WHERE}", summary(cloud, "ec2_capacity_block", **BUY))
    cloud.add_block("owned")
    more = {"name": "owned", "extend_to": later(hours=60), "max_total_price": 5000}
    assert re.match("Would extend .* To pay: 1,536.00 USD", summary(cloud, "ec2_capacity_block", check=True, **more))
    assert re.match("Extended .* Paid: 1,536.00 USD", summary(cloud, "ec2_capacity_block", **more))


def test_a_plan_that_stops_the_fleet_says_so_before_anything_is_bought(cloud, monkeypatch):
    stop = Objection(
        "Scheduling.SlurmQueues[cpu].ComputeResources[a].InstanceType", "All compute nodes must be stopped"
    )
    monkeypatch.setattr(Cli, "dry_run", lambda *_: Response(({"parameter": "any"},), (stop,)))
    cloud.ask("add_cluster", name="lab")
    request = {"cluster_name": "lab", "block": BUY, "layout": {"queues": "cpu"}, "allow_fleet_stop": True}
    notice = " ".join(cloud.run(CHANGE, **request)["notice"])
    assert re.search(
        "to 2 x p5.48xlarge on the new block. The WHOLE compute fleet will be stopped.*InstanceType", notice
    )
    assert ("Each node of cpu will be terminated, after its last job" in notice, cloud.sold()) == (True, {})
    blind = summary(cloud, CHANGE, check=True, manage_slurm=False, **request)
    assert re.search("WHOLE compute fleet would be stopped.*with no wait for its jobs", blind)
    cloud.set_fleet("STOPPED")
    stopped = cloud.run(CHANGE, **request)
    assert (stopped["notice"], stopped["summary"][-1]) == (
        [],
        "The compute fleet is STOPPED. This change does not start it.",
    )


def test_a_stopped_fleet_says_what_stays_paid_for(cloud):
    block = cloud.run("ec2_capacity_block", **BUY)["capacity_reservation"]["capacity_reservation_id"]
    cloud.ask("add_cluster", name="lab", config=edited(cloud.ask("ids")["config"], on_block("gpu", block)).text)
    stop = {"cluster_name": "lab", "state": "stopped", "allow_terminate": True}
    said = summary(cloud, "pcluster_fleet", check=True, **stop)
    assert re.search(rf"{WHERE}, would be stopped.* terminates \d compute node.*{block}.* about 3,0[\d.]+ USD", said)
    said = summary(cloud, "pcluster_fleet", denied=["ssm:GetParametersByPath"], **stop)
    assert ("was stopped" in said, block in said, "USD" in said) == (True, True, False)
    assert "is STOPPED already" in summary(cloud, "pcluster_fleet", **stop)


@pytest.mark.slow
@pytest.mark.thorough
def test_each_playbook_ends_with_its_summary(cloud):
    cloud.ask("add_cluster", name="lab")

    def last(tasks):
        assert list(tasks)[-1] == "Show the summary"
        return " ".join(tasks["Show the summary"].split())

    use = {"block": BUY, "queues": "train"}
    said = last(play("use_capacity_block", "--check", **use))
    assert re.search("To pay: 3,072.00 USD.*train would be added, with 2 x p5.48xlarge.*does not stop it", said)
    assert re.search("Paid: 3,072.00 USD.*train was added", last(play("use_capacity_block", **use)))
    tasks = play("release_capacity_block", block={"name": "llm"}, release_to="spot", allow_terminate=True)
    assert "Each node of train will be terminated" in tasks["Announce which nodes will be terminated"]
    assert re.search(r"train was changed from .* on spot.*stays paid for until .* about 3,0[\d.]+ USD", last(tasks))
    tasks = play("set_pcluster_fleet_state", fleet_state="stopped", allow_terminate=True)
    assert "WHOLE compute fleet" in tasks["Announce the stop"]
    assert f"{WHERE}, was stopped" in last(tasks)
