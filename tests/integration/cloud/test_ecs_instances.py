import json
import subprocess
import uuid

import pytest

from tests.support.ecs_tasks import container, task

MODULE = "ecs_container_instance"


@pytest.fixture
def host(cloud):
    ecs, name = cloud.client("ecs"), uuid.uuid4().hex
    ecs.create_cluster(clusterName=name)
    ecs.register_task_definition(**task(container(memory=3000, cpu=1024)))
    launched = cloud.client("ec2").run_instances(ImageId=cloud.ask("ids")["image"], MinCount=2, MaxCount=2)["Instances"]
    for instance in launched:
        ecs.register_container_instance(
            cluster=name, instanceIdentityDocument=json.dumps({"instanceId": instance["InstanceId"]})
        )
    return {"cluster": name, "instance_id": launched[1]["InstanceId"]}


def start_task(cloud, host, **more):
    arn = cloud.run(MODULE, **host)["container_instance"]["arn"]
    started = cloud.client("ecs").start_task(
        cluster=host["cluster"], taskDefinition="app", containerInstances=[arn], **more
    )
    return started["tasks"][0]["taskArn"]


def test_drain_activate_and_deregister(cloud, host):
    arn = start_task(cloud, host)
    task_id = arn.rpartition("/")[2]
    assert task_id in cloud.run(MODULE, check=True, **host, state="draining")["warnings"]
    cloud.refuse(MODULE, f"would orphan the tasks {task_id}", **host, state="absent")
    failed = cloud.fail(
        MODULE,
        f"stays DRAINING. Draining never stops {task_id} \\(app:",
        **host,
        state="absent",
        wait=True,
        wait_timeout=1,
    )
    assert (failed["changed"], failed["container_instance"]["status"]) == (True, "DRAINING")
    assert not cloud.run(MODULE, **host, state="draining")["changed"]
    assert [cloud.run(MODULE, **host, state="active")["changed"] for _ in range(2)] == [True, False]
    cloud.client("ecs").stop_task(cluster=host["cluster"], task=arn)
    assert cloud.run(MODULE, **host, state="draining", wait=True)["tasks"] == []
    assert [cloud.run(MODULE, **host, state="absent")["changed"] for _ in range(2)] == [True, False]
    cloud.refuse(MODULE, "is not registered in", **host, state="active")
    assert len(cloud.client("ecs").list_container_instances(cluster=host["cluster"])["containerInstanceArns"]) == 1


def test_attributes(cloud, host):
    assert [cloud.run(MODULE, **host, attributes={"gpus": 1, "team": "a"})["changed"] for _ in range(2)] == [
        True,
        False,
    ]
    cloud.run(MODULE, **host, attributes={"team": None})
    assert cloud.run(MODULE, **host)["container_instance"]["attributes"] == {"gpus": "1"}
    cloud.refuse(MODULE, "does not take the attribute", **host, attributes={"a": "b,c"})


def test_fit_uses_what_active_instances_have_left(cloud, host):
    def fits():
        return cloud.run("ecs_task_fit_info", cluster=host["cluster"], task_definition=task(memory=3000))["task_count"]

    assert fits() == 4
    start_task(cloud, host)
    assert fits() == 3
    cloud.run(MODULE, **host, state="draining")
    assert fits() == 2


@pytest.mark.parametrize(
    ("instance_type", "definition", "sharing", "fits"),
    [
        ("g4dn.xlarge", task(cpu="2 vCPU", memory="8 GB"), "default_runtime", False),
        ("g4dn.xlarge", task(container("1"), cpu="1 vCPU", memory="4 GB"), "none", False),
        ("g4dn.xlarge", task(cpu="1 vCPU", memory="4 GB"), "default_runtime", True),
        ("g4dn.xlarge", task(container(6000), cpu="1 vCPU", memory="4 GB"), "mps", True),
    ],
)
def test_whether_two_fit_a_type(cloud, instance_type, definition, sharing, fits):
    answer = cloud.run(
        "ecs_task_fit_info", instance_type=instance_type, task_definition=definition, gpu_sharing=sharing, count=2
    )
    assert (answer["fits"], answer["estimated"]) == (fits, True)


AWSVPC = {"task_definition": task(memory=1024, networkMode="awsvpc")}


@pytest.fixture
def trunking(cloud):
    yield lambda value: cloud.client("ecs").put_account_setting(name="awsvpcTrunking", value=value)
    cloud.client("ecs").put_account_setting(name="awsvpcTrunking", value="disabled")


def test_a_type_with_3_interfaces_holds_2_awsvpc_tasks_unless_trunked(cloud, trunking):
    def fits(**options):
        return cloud.run("ecs_task_fit_info", instance_type="g4dn.xlarge", **AWSVPC, **options)

    def deploy(**options):
        return cloud.run("ecs_gpu_stack", check=True, name="a", max_size=1, tasks=[{**AWSVPC, "count": 3}], **options)

    assert (fits()["task_count"], fits()["limited_by"]) == (2, ["network_interfaces"])
    assert fits(eni_trunking=True)["task_count"] == 15
    assert "may not place 3 of the task app" in deploy()["warnings"]
    trunking("enabled")
    assert (fits()["task_count"], fits(eni_trunking=False)["task_count"]) == (15, 2)
    assert "may not place" not in deploy()["warnings"]
    denied = ["ecs:ListAccountSettings"]
    assert (fits(denied=denied)["task_count"], denied[0] in fits(denied=denied)["warnings"]) == (2, True)
    assert denied[0] in deploy(denied=denied)["warnings"]


def test_a_clusters_instances_have_the_interfaces_that_their_tasks_leave(cloud, host):
    ecs, cluster = cloud.client("ecs"), host["cluster"]
    arn = cloud.run(MODULE, **host)["container_instance"]["arn"]

    def describe(**attributes):
        given = [{"name": name, "value": value, "targetId": arn} for name, value in attributes.items()]
        ecs.put_attributes(cluster=cluster, attributes=given)

    def fits():
        answer = cloud.run("ecs_task_fit_info", cluster=cluster, **AWSVPC)
        return next(each["task_count"] for each in answer["hosts"] if each["name"] == host["instance_id"])

    describe(**{"ecs.instance-type": "g4dn.xlarge"})
    assert fits() == 2
    ecs.register_task_definition(**task(container(memory=100), networkMode="awsvpc", family="own-address"))
    network = {"awsvpcConfiguration": {"subnets": [cloud.ask("ids")["subnet_a"]], "securityGroups": []}}
    ecs.update_container_instances_state(
        cluster=cluster,
        containerInstances=[
            each for each in ecs.list_container_instances(cluster=cluster)["containerInstanceArns"] if each != arn
        ],
        status="DRAINING",
    )
    ecs.run_task(cluster=cluster, taskDefinition="own-address", networkConfiguration=network)
    assert fits() == 1
    describe(**{"ecs.awsvpc-trunk-id": "eni-0"})
    assert fits() == 7


def test_g6f_has_a_gpu_but_only_a_slice(cloud):
    asked = [task(container(value), memory=1024) for value in ("0.125", "0.25")]
    assert [
        cloud.run("ecs_task_fit_info", instance_type="g6f.large", task_definition=each)["task_count"] for each in asked
    ] == [1, 0]


def test_the_playbook_prints_the_answer_about_a_file_in_the_current_folder(cloud, tmp_path):
    (tmp_path / "task.json").write_text(json.dumps(task(cpu="2 vCPU", memory="8 GB")))
    variables = "ecs_task_fit_file=task.json ecs_task_fit_instance_type=g4dn.xlarge ecs_task_fit_count=2"
    argv = ["ansible-playbook", "gpufleet.cluster.check_task_fit", "-e", variables]
    done = subprocess.run(argv, cwd=tmp_path, input="", capture_output=True, text=True, timeout=120)
    assert "Copies that fit: 1, limited by memory. The memory of this type is an estimate." in " ".join(
        done.stdout.split()
    )
    assert done.returncode == 2


@pytest.mark.parametrize(
    ("playbook", "given", "saying"),
    [
        ("check_task_fit", {"ecs_task_fit_cluster": "a"}, "Set ecs_task_fit_file"),
        ("check_task_fit", {"ecs_task_fit_file": "a.json"}, "one of ecs_task_fit_instance_type"),
        ("deploy_ecs_cluster", {}, "Set ecs_gpu_cluster_name"),
    ],
)
def test_a_playbook_names_the_variable_that_it_lacks(cloud, playbook, given, saying):
    argv = ["ansible-playbook", f"gpufleet.cluster.{playbook}", "-e", json.dumps(given)]
    done = subprocess.run(argv, input="", capture_output=True, text=True, timeout=120)
    assert (done.returncode, saying in " ".join(done.stdout.split())) == (2, True), done.stdout
