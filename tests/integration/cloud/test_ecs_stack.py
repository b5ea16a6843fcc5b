import json
import subprocess
import uuid

import cfnlint.api
import pytest

from ansible_collections.gpufleet.cluster.plugins.filter.ecs_user_data import ecs_user_data
from tests.support.ecs_tasks import container, task

MODULE = "ecs_gpu_stack"
DESCRIBED = {
    "taskDefinition": task(
        container(
            "1",
            environment=[{"name": "KEY", "value": "hunter2 ${X}"}],
            dockerLabels={"com.example.team": "a"},
            portMappings=[{"containerPort": 80, "hostPort": 80, "protocol": "tcp"}],
            mountPoints=[],
            cpu=0,
        ),
        memory="4 GB",
        networkMode="awsvpc",
        volumes=[
            {
                "name": "data",
                "efsVolumeConfiguration": {"fileSystemId": "fs-0123abcd", "authorizationConfig": {"iam": "DISABLED"}},
            }
        ],
        revision=7,
        status="ACTIVE",
        requiresAttributes=[{"name": "ecs.capability.task-eni"}],
        pidMode=None,
    )
}
VARIANTS = {
    "the reference": lambda cloud: {},
    "mps": lambda cloud: {"gpu_sharing": "mps", "min_size": 1, "max_size": 1, "log_retention_days": 7},
    "default runtime": lambda cloud: {"gpu_sharing": "default_runtime", "image": "al2", "attributes": {"gpus": 1}},
    "own subnets and tasks": lambda cloud: {
        "subnets": [cloud.ask("ids")[name] for name in ("subnet_b", "subnet_a")],
        "tasks": [
            {"task_definition": DESCRIBED},
            {"name": "cpu_only", "count": 0, "task_definition": task(memory=512)},
        ],
    },
    "a reservation": lambda cloud: {"reservation_id": cloud.add_reservation(InstanceType="g4dn.xlarge")},
    "a block, no tasks": lambda cloud: {
        "reservation_id": cloud.add_block(),
        "instance_type": "p5.48xlarge",
        "tasks": [],
    },
}


@pytest.fixture
def name():
    return f"ecs-{uuid.uuid4().hex[:8]}"


def template(cloud, name):
    return cloud.client("cloudformation").get_template(StackName=name)["TemplateBody"]


def properties(cloud, name, resource):
    return template(cloud, name)["Resources"][resource]["Properties"]


def clusters(cloud, name):
    return [
        found
        for found in cloud.client("ecs").describe_clusters(clusters=[name])["clusters"]
        if found["status"] == "ACTIVE"
    ]


@pytest.mark.slow
@pytest.mark.parametrize("variant", VARIANTS)
def test_each_variant_passes_cfn_lint_deploys_reruns_and_deletes(cloud, name, variant):
    request = {"name": name, **VARIANTS[variant](cloud)}
    preview = cloud.run(MODULE, check=True, **request)
    assert ("add Cluster" in preview["changes"], clusters(cloud, name), "hunter2" in str(preview["diff"])) == (
        True,
        [],
        False,
    )
    group = cloud.run(MODULE, **request)["auto_scaling_group"]
    assert len(clusters(cloud, name)) == 1
    # W3010 advises against naming zones, which here are chosen for having the instance type.
    findings = cfnlint.api.lint(json.dumps(template(cloud, name)), regions=["us-east-1"])
    assert [str(finding) for finding in findings if finding.rule.id != "W3010"] == []
    assert not cloud.run(MODULE, **request)["changed"]
    assert cloud.run(MODULE, check=True, name=name, state="absent")["changed"]
    assert [cloud.run(MODULE, name=name, state="absent")["changed"] for _ in range(2)] == [True, False]
    assert clusters(cloud, name) == []
    assert (
        cloud.client("autoscaling").describe_auto_scaling_groups(AutoScalingGroupNames=[group])["AutoScalingGroups"]
        == []
    )


@pytest.mark.slow
def test_the_default_is_the_reference_pattern_and_is_closed(cloud, name):
    argv = ["ansible-playbook", "gpufleet.cluster.deploy_ecs_cluster", "-e", f"ecs_gpu_cluster_name={name}"]
    done = subprocess.run(argv, input="", capture_output=True, text=True, timeout=300)
    assert done.returncode == 0, done.stdout
    launch, definition = (
        properties(cloud, name, "LaunchTemplate")["LaunchTemplateData"],
        properties(cloud, name, "TaskNvidiaSmi"),
    )
    assert (launch["InstanceType"], properties(cloud, name, "Instances")["MaxSize"]) == ("g4dn.xlarge", "10")
    assert (definition["Cpu"], definition["Memory"], properties(cloud, name, "ServiceNvidiaSmi")["DesiredCount"]) == (
        "256",
        "2048",
        2,
    )
    assert definition["ContainerDefinitions"][0]["ResourceRequirements"] == [{"Type": "GPU", "Value": "1"}]
    assert (launch["MetadataOptions"]["HttpTokens"], launch["BlockDeviceMappings"][0]["Ebs"]["Encrypted"]) == (
        "required",
        True,
    )
    assert "Ingress" not in json.dumps(template(cloud, name))
    assert launch["UserData"] == {"Fn::Base64": ecs_user_data({"cluster": name})}


def test_the_playbook_takes_tasks_as_text_and_files_from_the_current_folder(cloud, name, tmp_path):
    (tmp_path / "app.json").write_text(json.dumps(task(memory=512)))
    variables = {"ecs_gpu_cluster_name": name, "ecs_gpu_cluster_tasks": "- task_definition_file: app.json"}
    argv = ["ansible-playbook", "gpufleet.cluster.deploy_ecs_cluster", "--check", "-e", json.dumps(variables)]
    done = subprocess.run(argv, cwd=tmp_path, input="", capture_output=True, text=True, timeout=300)
    assert (done.returncode, "add ServiceApp" in done.stdout, clusters(cloud, name)) == (0, True, []), done.stdout


@pytest.mark.slow
def test_only_naming_another_image_replaces_instances(cloud, name):
    ssm, parameter = cloud.client("ssm"), f"/images/{name}"
    first = cloud.run(MODULE, check=True, name=name)["image_id"]
    ssm.put_parameter(Name=parameter, Value=first, Type="String")
    request = {"name": name, "image": parameter}
    cloud.run(MODULE, **request)
    newer = cloud.ask("ids")["image"]
    ssm.put_parameter(Name=parameter, Value=newer, Type="String", Overwrite=True)
    assert not cloud.run(MODULE, **request)["changed"]
    grown = cloud.run(MODULE, check=True, **request, max_size=12)
    assert (grown["changes"], grown["replaces_instances"], grown["image_id"]) == (["change Instances"], False, first)
    replaced = cloud.run(MODULE, name=name, image=newer)
    assert (replaced["changes"], replaced["replaces_instances"]) == (["change LaunchTemplate", "change Cluster"], True)
    assert properties(cloud, name, "LaunchTemplate")["LaunchTemplateData"]["ImageId"] == newer
    assert (
        template(cloud, name)["Resources"]["Instances"]["UpdatePolicy"]["AutoScalingRollingUpdate"]["MaxBatchSize"] == 1
    )
    assert not cloud.run(MODULE, **request)["replaces_instances"]
    ssm.put_parameter(Name=parameter, Value=first, Type="String", Overwrite=True)
    assert not cloud.run(MODULE, **request)["changed"]
    cloud.refuse(MODULE, "cannot move to another VPC", name=name, subnets=[cloud.ask("ids")["subnet_a"]])


@pytest.mark.slow
def test_a_task_that_differs_in_one_value_gets_a_new_revision(cloud, name):
    def request(gpus="1", memory=1024, value="a"):
        definition = task(container(gpus, environment=[{"name": "K", "value": value}]), memory=memory)
        return {"name": name, "instance_type": "g4dn.12xlarge", "tasks": [{"task_definition": definition}]}

    cloud.run(MODULE, **request())
    for change in ({"gpus": "2"}, {"memory": 2048}, {"value": "b"}):
        assert cloud.run(MODULE, check=True, **request(**change))["changes"] == ["change TaskApp"]


@pytest.mark.slow
def test_a_run_with_only_the_name_does_not_put_the_sample_in_place_of_the_users_tasks(cloud, name):
    cloud.run(MODULE, name=name, tasks=[{"task_definition": task(memory=512)}])
    cloud.refuse(MODULE, "runs app, and with ecs_gpu_cluster_tasks unset", name=name)
    assert cloud.run(MODULE, check=True, name=name, tasks=[])["changes"] == ["remove TaskApp", "remove ServiceApp"]


@pytest.mark.slow
def test_someone_elses_tasks_stacks_and_clusters_are_left_alone(cloud, name):
    ecs = cloud.client("ecs")
    cloud.run(MODULE, name=name, tasks=[])
    instance = cloud.client("ec2").run_instances(ImageId=cloud.ask("ids")["image"], MinCount=1, MaxCount=1)[
        "Instances"
    ][0]
    ecs.register_container_instance(
        cluster=name, instanceIdentityDocument=json.dumps({"instanceId": instance["InstanceId"]})
    )
    ecs.register_task_definition(**task(container(memory=100)))
    ecs.run_task(cluster=name, taskDefinition="app")
    cloud.refuse(MODULE, r"would end the tasks \S+ \(app:.*ecs_gpu_cluster_allow_terminate", name=name, state="absent")
    ecs.create_cluster(clusterName=f"{name}-a")
    cloud.refuse(MODULE, "not from this role", name=f"{name}-a")
    other = {"Resources": {"Logs": {"Type": "AWS::Logs::LogGroup", "Properties": {"LogGroupName": f"{name}-b"}}}}
    cloud.client("cloudformation").create_stack(StackName=f"{name}-b", TemplateBody=json.dumps(other))
    cloud.refuse(MODULE, "someone else's", name=f"{name}-b", state="absent")


def tasks(*definitions, count=1):
    return {
        "tasks": [{"name": f"t{at}", "count": count, "task_definition": each} for at, each in enumerate(definitions)]
    }


@pytest.mark.parametrize(
    ("options", "saying"),
    [
        (tasks(task(memory="16 GB")), "could never place 1 of the task t0 .* at most 15564 MiB"),
        (tasks(task(container("2"), memory=1)), "could never place.*To share one"),
        (tasks(task(container("1"), memory=1), count=11), "could never place 11"),
        (tasks(*[task(container("1"), memory=1)] * 2, count=6), "together need 12 gpus"),
        ({**tasks(task(container(1000), memory=1)), "gpu_sharing": "none"}, "needs gpu_sharing mps"),
        ({"instance_type": "c5.large"}, "has no GPU"),
        ({"instance_type": "g5g.xlarge"}, "is for x86_64, and g5g.xlarge is arm64"),
        ({"instance_type": "g6f.large", "gpu_sharing": "mps"}, "needs a whole GPU"),
        ({"image": "ubuntu"}, "must be al2023"),
        ({"min_size": 11}, "min_size from 0 to max_size"),
        ({"log_retention_days": 10}, "must be one of"),
        ({"settings": {"ECS_ENGINE_AUTH_DATA": "x"}}, "for all to read"),
    ],
)
def test_refused_before_deploying(cloud, name, options, saying):
    cloud.refuse(MODULE, saying, name=name, **options)


def test_a_task_that_only_the_estimate_rules_out_gets_a_warning(cloud, name):
    assert "may not place" in cloud.run(MODULE, check=True, name=name, **tasks(task(memory=15690)))["warnings"]


def test_a_reservation_must_suit(cloud, name):
    cloud.refuse(MODULE, "is for p5.48xlarge", name=name, reservation_id=cloud.add_reservation())
    in_b = cloud.add_reservation(InstanceType="g4dn.xlarge", AvailabilityZone="us-east-1b")
    cloud.refuse(
        MODULE, f"{in_b} is in us-east-1b", name=name, reservation_id=in_b, subnets=[cloud.ask("ids")["subnet_a"]]
    )
