"""One Capacity Block from search to release, through the playbooks and the real pcluster, with no Slurm."""

import json
import subprocess

import pytest

from tests.support.configs import queues
from tests.support.on_cloud import later

pytestmark = pytest.mark.slow

WANTED = {"instance_type": "p5.48xlarge", "instance_count": 2, "duration_hours": 48}


def play(cloud, name, **variables):
    given = {"cluster_name": "lab", "manage_slurm": False, **variables}
    prefixed = json.dumps({f"pcluster_capacity_{key}": value for key, value in given.items()})
    # A playbook needs the permissions of several modules.
    cloud.set(allowed=None)
    argv = ["ansible-playbook", f"gpufleet.cluster.{name}", "-e", prefixed]
    done = subprocess.run(argv, input="", capture_output=True, text=True, timeout=600)
    assert done.returncode == 0, done.stdout + done.stderr
    return " ".join(done.stdout.split())


def block(cloud):
    (only,) = cloud.client("ec2").describe_capacity_reservations()["CapacityReservations"]
    return only


def test_a_block_is_found_bought_started_extended_and_released(cloud):
    cloud.ask("add_cluster", name="lab")
    others = cloud.instances()
    offers = cloud.run("ec2_capacity_block_offering_info", **WANTED)["offerings"]
    assert "us-east-1a" in {offer["availability_zone"] for offer in offers}

    said = play(cloud, "use_capacity_block", block={"name": "llm", **WANTED, "max_total_price": 5000}, queues="train")
    bought = block(cloud)
    assert ("Paid: 3,072.00 USD" in said, bought["State"], cloud.instances()) == (True, "scheduled", others)
    assert bought["CapacityReservationId"] in cloud.info()["config"]

    cloud.ask("start_blocks")
    nodes = cloud.instances()
    assert (len(nodes - others), block(cloud)["State"]) == (2, "active")

    end = block(cloud)["EndDate"]
    longer = {"name": "llm", "extend_to": later(days=3), "max_total_price": 5000}
    assert "Extended" in play(cloud, "use_capacity_block", block=longer, queues="train")
    assert (block(cloud)["EndDate"] > end, cloud.instances()) == (True, nodes)

    play(cloud, "release_capacity_block", block={"name": "llm"}, release_to="ondemand", allow_terminate=True)
    config = cloud.info()["config"]
    assert (queues(config)["train"]["CapacityType"], bought["CapacityReservationId"] in config) == ("ONDEMAND", False)
    assert (cloud.instances(), len(cloud.sold())) == (others, 1)
