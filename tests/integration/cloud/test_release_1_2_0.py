"""What release 1.2.0 stored in AWS, put back into the lab's cloud and read by today's code."""

import json
from datetime import datetime

from ansible_collections.gpufleet.cluster.plugins.module_utils._aws import session, stacks
from ansible_collections.gpufleet.cluster.plugins.module_utils._capacity import (
    claims,
    extension,
    purchase,
    reservations,
)
from ansible_collections.gpufleet.cluster.plugins.module_utils._ecs import scale_in
from ansible_collections.gpufleet.cluster.plugins.module_utils._host.report import Report
from ansible_collections.gpufleet.cluster.plugins.module_utils._pcluster.hold import ClusterHold
from ansible_collections.gpufleet.cluster.plugins.module_utils._pcluster.update import Updater
from ansible_collections.gpufleet.cluster.plugins.module_utils._schedulers.ecs import KEPT, Instance
from tests.support.stored import FOLDER, as_json, reads, reads_as

BUY = {"instance_type": "p5.48xlarge", "instance_count": 2, "duration_hours": 48, "max_total_price": 5000}


def put(cloud, file):
    cloud.client("ssm").put_parameter(**as_json(file))
    return json.loads(as_json(file)["Value"])


def aws():
    return session.Aws(dict.fromkeys(session.ARGUMENTS))


@reads("aws/claim-unsettled.json")
def test_a_claim_with_no_known_outcome_keeps_the_block_from_being_bought_again(cloud, file):
    token = put(cloud, file)["token"]
    cloud.refuse(
        "ec2_capacity_block", f"claim {token}.*nothing more is bought", name="llm run/2", **BUY, wait_timeout=0
    )


@reads("aws/claim-paid.json", "aws/block.json")
def test_a_paid_claim_and_its_block_belong_together(cloud, file):
    put(cloud, FOLDER / "aws/claim-paid.json")
    [claim] = claims.read(aws(), purchase.folder("llm"))
    described = as_json(FOLDER / "aws/block.json")
    dates = {key: datetime.fromisoformat(described[key]) for key in ("StartDate", "EndDate")}
    block = reservations.parse(described | dates)
    assert (block.name, block.size, block.tags[claims.TAG]) == ("llm", 2, claim.token)
    assert (claim.number, claim.reservation_id, claim.end_date) == (1, block.id, "2027-01-04T11:30:00Z")


@reads("aws/claim-extension.json")
def test_an_extensions_claim_is_found_by_its_block_and_former_end(cloud, file):
    put(cloud, file)
    block = reservations.Reservation("cr-09e44db62ff071dde", "active", "p5.48xlarge", 2, "us-east-1a")
    folder = extension._folder(block, datetime.fromisoformat("2027-01-02T05:43:32+00:00"))
    [claim] = claims.read(aws(), folder)
    assert (claim.offering_id, claim.end_date) == ("cbe-0e19c33e458bdfcb8", "2027-01-04T05:43:32Z")


@reads_as(
    {
        "aws/update-fleet-stopped.json": "left the fleet stopped",
        "aws/update-strategy-borrowed.json": "left QueueUpdateStrategy: TERMINATE",
    }
)
def test_an_unfinished_update_is_known(cloud, file, expected):
    cloud.ask("add_cluster", name="lab", config=cloud.ask("ids")["config"])
    cluster, stored, report = stacks.find(aws(), "lab"), as_json(file), Report()
    # Each stack of the lab's cloud gets a new id.
    value = stored["Value"].replace(json.loads(stored["Value"])["stack_id"], cluster.id)
    cloud.client("ssm").put_parameter(**{**stored, "Value": value})
    assert Updater(ClusterHold(aws(), "lab"), None, cluster, 0, report).has_pending_restore
    assert expected in report.warnings[0]


@reads_as(
    {
        "aws/instance-upgrade-standby.json": ("upgrade", "driver 550.107.02 to 580.65.06", scale_in.Protection.STANDBY),
        "aws/instance-user-protected.json": ("user", "new fan", scale_in.Protection.PROTECTED),
    }
)
def test_a_drained_container_instance_has_its_owner_and_reason(file, expected):
    instance = Instance.of(as_json(file))
    seen = instance.seen()
    assert (seen.out, seen.kept) == (True, True)
    assert (seen.owner, seen.reason, instance.marks[KEPT]) == expected


@reads("aws/ecs-template.json")
def test_an_ecs_stack_is_known_as_ours_and_needs_no_update(cloud, file):
    stored = as_json(file)
    cloud.client("cloudformation").create_stack(
        StackName="dev", TemplateBody=json.dumps(stored), Capabilities=["CAPABILITY_IAM"]
    )
    assert cloud.run("ecs_gpu_stack", check=True, name="dev")["changes"] == []
