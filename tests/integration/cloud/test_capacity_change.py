"""The playbooks' plan: what is found out before a block is bought."""

import json
import re
import subprocess
import uuid

import pytest

from ansible_collections.gpufleet.cluster.plugins.module_utils._pcluster.cli import Cli, Objection, Response
from tests.support.configs import edited, on_block, queues
from tests.support.on_cloud import later

MODULE = "pcluster_capacity_change"
BLOCK = {
    "name": "llm",
    "instance_type": "p5.48xlarge",
    "instance_count": 2,
    "duration_hours": 48,
    "max_total_price": 5000,
}
GPU_QUEUE = {"queue": "gpu", "instance_type": "p5.48xlarge", "count": 2}


def deploy(cloud, *edits):
    text = edited(cloud.ask("ids")["config"], *edits).text
    cloud.ask("add_cluster", name="lab", config=text)
    return text


def use(layout, block=None, **more):
    return {"cluster_name": "lab", "block": {**BLOCK, **(block or {})}, "layout": layout, **more}


@pytest.mark.parametrize(
    ("request_", "saying"),
    [
        (use({"queues": "new"}, {"availability_zone": "us-east-1b"}), r"us-east-1b.*\(new in us-east-1a\)"),
        (use({"queues": "new"}, {"platform": "Red Hat Enterprise Linux"}), "Os needs Linux/UNIX"),
        (use({"queues": "new"}, {"max_total_price": 3000}), "cheapest is 2 x p5.48xlarge in us-east-1a"),
        (use({"queues": "new"}, {"max_price": 1}), "In pcluster_capacity_block: max_price"),
        (use({"queues": {"a": 1, "b": 2}}), r"has 2 instances.*\(a: 1, b: 2\)"),
        (use({"queues": "cpu"}), "cpu would give up its present nodes.*allow_repoint"),
        (use({"queues": "New_Queue"}), "does not take the name"),
        (use({"queues": "new", "like_queue": "typo"}), "no queue typo"),
        (use({}), "No queue gets the block. Name the queues"),
        (use({"queues": "new"}, cluster_name="typo"), "no cluster typo"),
        (use({}, release_to="spot"), "No block is named llm"),
    ],
)
def test_refused_without_pcluster(cloud, request_, saying):
    deploy(cloud)
    cloud.refuse(MODULE, saying, **request_)


def test_the_playbook_reads_a_file_from_the_current_folder(cloud, tmp_path):
    (tmp_path / "own.yaml").write_text(deploy(cloud).replace("Name: cpu", "Name: renamed"))
    variables = {"cluster_name": "lab", "block": BLOCK, "queues": "renamed", "config_file": "own.yaml"}
    prefixed = json.dumps({f"pcluster_capacity_{key}": value for key, value in variables.items()})
    argv = ["ansible-playbook", "gpufleet.cluster.use_capacity_block", "-e", prefixed]
    done = subprocess.run(argv, cwd=tmp_path, input="", capture_output=True, text=True, timeout=300)
    assert ("renamed would give up" in done.stdout, cloud.sold()) == (True, {}), done.stdout


def test_a_name_that_was_bought_twice_does_not_release_both(cloud):
    old, new = cloud.add_block("llm", starts=-48, ends=-1), cloud.add_block("llm")
    deploy(cloud, on_block("gpu", old), on_block("gpu", new, compute_resource="more"))
    cloud.refuse(MODULE, "each bought as llm", **use({}, release_to="removed"))


def test_a_stopped_head_node_is_refused(cloud):
    deploy(cloud)
    cloud.client("ec2").stop_instances(InstanceIds=list(cloud.instances("HeadNode")))
    cloud.refuse(MODULE, "head node of lab .* is stopped", **use({"queues": "new"}))


@pytest.mark.slow
def test_a_dry_run_on_demand_tells_what_the_block_would_disturb(cloud):
    deploy(cloud, GPU_QUEUE | {"min_count": 2}, on_block("held", cloud.add_block()))

    def plan(layout, **more):
        found = cloud.run(MODULE, **use(layout, **more))
        return found["to_empty"], found["needs_fleet_stop"]

    assert plan({"queues": {"held": 1, "new": 1}}) == ([], False)
    # On demand, this is the queue as it is.
    assert plan({"queues": "gpu"}, allow_repoint=True) == (["gpu"], False)
    cloud.refuse(MODULE, "must stop for this change: .*InstanceType", **use({"queues": "cpu"}, allow_repoint=True))
    cloud.refuse(
        MODULE, "pcluster rejects the config.*ami-0123abcd", **use({"queues": "new", "custom_ami": "ami-0123abcd"})
    )
    assert len(cloud.sold()) == 1


@pytest.mark.slow
def test_a_queue_that_only_the_file_has_is_not_waited_for(cloud, tmp_path):
    file = tmp_path / "cluster.yaml"
    file.write_text(edited(deploy(cloud), GPU_QUEUE).text)
    assert cloud.run(MODULE, **use({"queues": "gpu"}, allow_repoint=True, config_file=str(file)))["to_empty"] == []


@pytest.mark.slow
def test_nodes_whose_jobs_cannot_be_seen_need_consent(cloud):
    deploy(cloud, on_block("gpu", cloud.add_block("llm")))
    release = use({}, release_to="ondemand", manage_slurm=False)
    cloud.refuse(MODULE, r"terminates 2 compute nodes \(queue gpu\).*allow_terminate", **release)


@pytest.mark.slow
def test_a_users_file_is_written_and_terminate_does_not_outlive_an_unfinished_run(cloud, tmp_path):
    old, new = cloud.add_block("llm"), cloud.add_block("next", TotalInstanceCount=1)
    file = tmp_path / "cluster.yaml"
    file.write_text(deploy(cloud, on_block("gpu", old)))
    cpu_node = cloud.instances()
    release = use({}, release_to="block", next_block="next", emptied=["gpu"])
    cloud.set(stack_outcome="UPDATE_IN_PROGRESS")
    cloud.fail(
        MODULE, "still UPDATE_IN_PROGRESS.*next run will finish", **release, config_file=str(file), wait_timeout=0
    )
    cloud.set(stack_outcome=None)
    assert json.loads(cloud.parameters()["/gpufleet/cluster-updates/lab"])["borrowed_strategy"] == "TERMINATE"
    finished = cloud.run(MODULE, **release, config_file=str(file))
    assert [(guard["name"], guard["requested"]) for guard in finished["guards"]] == [(f"gpufleet-end-{new}", True)]
    assert (cloud.info()["config"], cloud.parameters()) == (file.read_text(), {})
    assert "TERMINATE" not in file.read_text()
    assert queues(file.read_text())["gpu"]["ComputeResources"][0]["MaxCount"] == 1
    assert len(cloud.instances() & cpu_node) == 1
    assert not cloud.run(MODULE, **release)["changed"]


@pytest.mark.slow
def test_only_the_nodes_that_go_are_closed(cloud):
    ended, running = cloud.add_block("old", starts=-48, ends=-1), cloud.add_block("llm", TotalInstanceCount=4)
    deploy(cloud, on_block("gpu", ended), on_block("gpu", running, compute_resource="b", count=4))
    removal = cloud.run(MODULE, **use({}, {"name": "old"}, release_to="removed", manage_slurm=False))
    assert (removal["to_empty"], removal["nodes_to_empty"]) == ([], [])
    shrink = use({"queues": {"gpu": 3}}, {"instance_count": 4}, allow_repoint=True)
    refused = cloud.refuse(MODULE, r"terminates 1 compute node \(queue gpu\)", **shrink, manage_slurm=False)
    assert "1 of the block's 4 instances are in no queue" in refused["warnings"]
    cloud.refuse(MODULE, "changed during this run, and gpu would", **shrink, emptied=[], emptied_nodes=["gpu-st-b-3"])


@pytest.fixture
def without_pcluster(monkeypatch):
    """For what is decided before the dry run, which takes seconds."""
    monkeypatch.setattr(Cli, "dry_run", lambda *_: Response(changes=({"parameter": "any"},)))


def plan_warnings(cloud, block, queues_="gpu", **more):
    return cloud.run(MODULE, check=True, **use({"queues": queues_}, block), **more)["warnings"]


@pytest.mark.usefixtures("without_pcluster")
def test_the_plan_prices_overlaps_and_gaps_in_a_queue(cloud):
    owned = cloud.add_block("llm", ends=7 * 24, InstanceType="p4d.24xlarge")
    following = cloud.add_block("next", starts=14 * 24, ends=20 * 24)
    deploy(cloud, on_block("gpu", owned), on_block("gpu", following, compute_resource="b"))
    same_week = plan_warnings(cloud, {"name": "again"})
    assert re.search(f"again overlaps the block llm .{owned}.* for 48 hours.* cost 3,072.00 USD", same_week)
    assert "overlaps" not in plan_warnings(cloud, {"name": "again"}, "other")
    between = plan_warnings(cloud, {"name": "between", "start_after": later(days=8)})
    gaps = re.findall(r"no nodes for (\d+) hours.*?blocks (\w+) .*? and (\w+) .*?would cost ([\d,]+)", between)
    assert [gap[1:3] for gap in gaps] == [("llm", "between"), ("between", "next")]
    assert [int(gap[3].replace(",", "")) for gap in gaps] == pytest.approx([64 * int(gap[0]) for gap in gaps], abs=33)
    extension = {"instance_type": "p4d.24xlarge", "extend_to": later(days=15, hours=-1), "max_total_price": 20000}
    assert re.search(
        f"extension of {owned} overlaps the block next .* 24 hours.* cost 1,53", plan_warnings(cloud, extension)
    )
    assert "no nodes" not in plan_warnings(cloud, {"name": "next"})


@pytest.mark.usefixtures("without_pcluster")
def test_the_plan_names_another_cluster_on_the_block(cloud):
    bought = cloud.run("ec2_capacity_block", **BLOCK)["capacity_reservation"]["capacity_reservation_id"]
    text = cloud.ask("ids")["config"].replace(cloud.ask("ids")["subnet_a"], cloud.ask("ids")["subnet_b"])
    cloud.ask("add_cluster", name="lab", config=text)
    cloud.ask("add_cluster", name="other", config=edited(text, on_block("gpu", bought, count=1)).text)
    assert "outside lab" not in plan_warnings(cloud, {}, {"gpu": 1})
    said = plan_warnings(cloud, {})
    assert f"1 of the 2 instances of {bought}, bought once for 2,688.00 USD, are used outside lab" in said
    assert "the cluster other has 1" in said
    cloud.set(faults=[{"action": "cloudformation:DescribeStacks", "skip": 2, "code": "AccessDenied", "status": 403}])
    assert f"Whether another cluster uses {bought} is unknown" in plan_warnings(cloud, {})
    cloud.add_block("busy", used=2, AvailabilityZone="us-east-1b")
    assert "(they are running). Only 0 of the 2 nodes" in plan_warnings(cloud, {"name": "busy"})


@pytest.mark.slow
@pytest.mark.thorough
def test_a_repointed_queue_gets_efa_where_pcluster_takes_it(cloud):
    ec2 = cloud.client("ec2")
    vpc = ec2.describe_subnets(SubnetIds=[cloud.ask("ids")["subnet_a"]])["Subnets"][0]["VpcId"]
    group = ec2.create_security_group(GroupName=uuid.uuid4().hex, Description="takes no EFA", VpcId=vpc)["GroupId"]
    config = edited(cloud.ask("ids")["config"], GPU_QUEUE, GPU_QUEUE | {"queue": "strict"})
    config.set((*config.queues()["strict"], "Networking", "SecurityGroups"), [group])
    cloud.ask("add_cluster", name="lab", config=config.text)
    for queue, efa in (("gpu", {"Enabled": True}), ("strict", None)):
        plan = cloud.run(MODULE, check=True, **use({"queues": queue}, allow_repoint=True))
        assert (queues(plan["diff"]["after"])[queue]["ComputeResources"][0].get("Efa"), plan["needs_fleet_stop"]) == (
            efa,
            False,
        )
        assert bool(re.search("gets no EFA.*security group", plan["warnings"])) == (not efa)


def test_efa_that_would_stop_the_fleet_is_left_off(cloud, monkeypatch):
    def stops_for_efa(_, config):
        stop = Objection("Scheduling.SlurmQueues[gpu].ComputeResources[a].Efa", "All compute nodes must be stopped")
        return Response(({"parameter": "any"},), (stop,) if "Efa" in config.text else ())

    monkeypatch.setattr(Cli, "dry_run", stops_for_efa)
    deploy(cloud, GPU_QUEUE)
    plan = cloud.run(MODULE, check=True, **use({"queues": "gpu"}, allow_repoint=True))
    assert (plan["needs_fleet_stop"], "Efa" in plan["diff"]["after"]) == (False, False)
    assert re.search("gpu gets no EFA.*would stop the fleet", plan["warnings"])


@pytest.mark.slow
def test_a_release_to_another_type_spares_the_other_queues(cloud):
    deploy(cloud, on_block("gpu", cloud.add_block("llm"), efa=True))
    plan = cloud.run(MODULE, check=True, **use({}, release_to="ondemand", release_instance_type="g5.xlarge"))
    assert (plan["to_empty"], plan["needs_fleet_stop"]) == (["gpu"], False)
    assert queues(plan["diff"]["after"])["gpu"]["ComputeResources"][0]["InstanceType"] == "g5.xlarge"


@pytest.mark.usefixtures("without_pcluster")
def test_a_type_that_a_release_does_not_use_is_not_ignored(cloud):
    deploy(cloud, on_block("gpu", cloud.add_block("llm")))
    said = plan_warnings(cloud, {"instance_type": "g5.xlarge"}, release_to="spot")
    assert "To move them to g5.xlarge, set pcluster_capacity_release_instance_type" in said
    cloud.refuse(MODULE, "not to removed", **use({}, release_to="removed", release_instance_type="g5.xlarge"))


@pytest.mark.slow
@pytest.mark.thorough
def test_the_strategy_goes_back_only_once_no_node_is_starting(cloud):
    cloud.add_block("next")
    deploy(cloud, on_block("gpu", cloud.add_block("llm")))
    release = use({}, release_to="block", next_block="next", emptied=["gpu"], finish_later=True)
    cloud.set(node_start_seconds=3600)
    for _ in ("the update", "a rerun"):
        updated = cloud.run(MODULE, **release)
        assert (updated["to_finish"], len(updated["guards"])) == (True, 1)
    finish = {"cluster_name": "lab", "step": "finish"}
    cloud.fail(MODULE, "still starting.*may still have QueueUpdateStrategy: TERMINATE", **finish, wait_timeout=0)
    cloud.set(node_start_seconds=0)
    assert cloud.run(MODULE, **finish)["changed"]
    info = cloud.info()
    assert (info["status"], "TERMINATE" in info["config"], cloud.parameters()) == ("UPDATE_COMPLETE", False, {})


@pytest.mark.slow
@pytest.mark.thorough
def test_the_playbook_gives_the_cause_of_a_failed_update(cloud):
    deploy(cloud)
    block = cloud.add_block("llm")
    cloud.set(stack_outcome="UPDATE_ROLLBACK_COMPLETE")
    variables = {"cluster_name": "lab", "block": BLOCK, "queues": "gpu", "manage_slurm": False}
    prefixed = json.dumps({f"pcluster_capacity_{key}": value for key, value in variables.items()})
    argv = ["ansible-playbook", "gpufleet.cluster.use_capacity_block", "-e", prefixed]
    done = subprocess.run(argv, input="", capture_output=True, text=True, timeout=600)
    assert re.search(f"ended in UPDATE_ROLLBACK_COMPLETE.*The block {block} is yours", done.stdout), done.stdout
