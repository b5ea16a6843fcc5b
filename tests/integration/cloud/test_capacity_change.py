"""The playbooks' plan: what is found out before a block is bought."""

import json
import subprocess

import pytest

from tests.support.configs import edited, on_block, queues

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
        (use({}), "Name the queues"),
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
def test_the_twin_tells_what_the_block_would_disturb(cloud):
    deploy(cloud, GPU_QUEUE | {"min_count": 2}, on_block("held", cloud.add_block()))

    def plan(layout, **more):
        found = cloud.run(MODULE, **use(layout, **more))
        return found["to_empty"], found["needs_fleet_stop"]

    assert plan({"queues": {"held": 1, "new": 1}}) == ([], False)
    # Its twin is the queue as it is.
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
    assert [(guard["name"], guard["asked"]) for guard in finished["guards"]] == [(f"gpufleet-end-{new}", True)]
    assert (cloud.info()["config"], cloud.parameters()) == (file.read_text(), {})
    assert "TERMINATE" not in file.read_text()
    assert queues(file.read_text())["gpu"]["ComputeResources"][0]["MaxCount"] == 1
    assert len(cloud.instances() & cpu_node) == 1
    assert not cloud.run(MODULE, **release)["changed"]
