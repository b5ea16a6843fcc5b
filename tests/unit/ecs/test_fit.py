import json
import re
from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ansible_collections.gpufleet.cluster.plugins.module_utils._ecs import (
    fit,
    hosts,
    services,
    task_definition,
    task_file,
)
from tests.support.ecs_tasks import container, task
from tests.support.on_cloud import run_module

G4DN = {"cpu": 4096, "memory_mib": 15693, "gpus": 1, "gpu_memory_mib": 14900}


def ask(definition, **options):
    return run_module("ecs_task_fit_info", task_definition=definition, **{"host": G4DN, **options})


def port(host_port, **more):
    return container(memory=1024, portMappings=[{"containerPort": 80, "hostPort": host_port, **more}])


def port_range(span, **more):
    return container(memory=1024, portMappings=[{"containerPortRange": span, **more}])


@pytest.mark.parametrize(
    ("definition", "count", "limited_by"),
    [
        (task(cpu="2 vCPU", memory="8 GB"), 1, ["memory"]),
        (task(cpu="1 vcpu", memory="4GB"), 3, ["memory"]),
        (task(cpu=".5 vCPU", memory="0.5 GB"), 8, ["cpu"]),
        (task(container(cpu=4096, memory=9000), cpu="1024", memory="2048"), 4, ["cpu"]),
        (task(container(memory=9000, memoryReservation=2000), container(memory=1000)), 5, ["memory"]),
        (task(container("1"), memory=2048), 1, ["gpu"]),
        (task(container("ALL"), memory=2048), 1, ["gpu"]),
        (task(container("0.25"), memory=2048), 1, ["gpu"]),
        (task(container(3000), container(1000), memory=2048), 3, ["gpu_memory"]),
        (task(port(80)), 1, ["ports"]),
        (task(port(22)), 0, ["ports"]),
        (task(port(22, protocol="udp")), 1, ["ports"]),
        (task(port(0)), 15, ["memory"]),
        (task(port(None), networkMode="host"), 1, ["ports"]),
        (task(port(80), networkMode="awsvpc"), 15, ["memory"]),
        (task(port_range("8000-8010")), 15, ["memory"]),
        (task(port_range("10001-20000")), 2, ["ports"]),
        (task(port_range("10001-20000"), port_range("20001-30000")), 1, ["ports"]),
        (task(port_range("10001-20000"), port_range("20001-30000", protocol="udp")), 2, ["ports"]),
        (task(port_range("8000-8010"), networkMode="host"), 1, ["ports"]),
        (task(port_range("20-30"), networkMode="host"), 0, ["ports"]),
        (task(port_range("10001-20000"), networkMode="awsvpc"), 15, ["memory"]),
    ],
)
def test_it_counts_as_ecs_does(definition, count, limited_by):
    answer = ask(definition)
    assert (answer["task_count"], answer["limited_by"], answer["estimated"]) == (count, limited_by, False)


@pytest.mark.parametrize(("mode", "count"), [("awsvpc", 2), ("AWSVPC", 2), ("bridge", 15)])
def test_an_awsvpc_task_takes_an_interface_beside_the_hosts_own(mode, count):
    answer = ask(task(memory=1024, networkMode=mode), host={**G4DN, "network_interfaces": 3})
    assert (answer["task_count"], "awsvpcTrunking" in " ".join(answer["advice"])) == (count, count == 2)


FORMS = {
    "Terraform's list": json.dumps([container("1", cpu=1024, memory=2048)]),
    "capitals": [{"Name": "a", "Cpu": 1024, "Memory": 2048, "ResourceRequirements": [{"Type": "gpu", "Value": 1}]}],
    "floats": task(container("1.0", cpu=1024.0, memory=2048.0)),
    "floats of the task": task(container(1.0), cpu=1024.0, memory="2048.0"),
    "YAML": """\ufeff# As describe-task-definition --output yaml prints it.\r
taskDefinition:\r
  cpu: '1024'\r
  memory: 2 GB\r
  registeredAt: 2026-01-02T03:04:05+00:00\r
  containerDefinitions:\r
  - name: a\r
    resourceRequirements: [{type: gpu, value: 1}]\r
""",
}


@pytest.mark.parametrize("form", FORMS)
def test_each_form_of_a_definition_is_read_alike(form):
    assert ask(FORMS[form])["task"] == {"cpu": 1024, "memory_mib": 2048, "gpus": 1, "gpu_memory_mib": 0, "ports": []}


def test_cloudformation_gets_ecss_spelling_and_the_users_own_text():
    own = {"environment": [{"name": "Rate", "value": "1.0"}], "dockerLabels": {"Team": "a", "cost": "b"}}
    definition = task_file.load([{"Cpu": 256.0, "resourceRequirements": [{"type": "gpu", "value": "all"}], **own}])
    (made,) = services.properties(services.Service("app", 1, definition), "c")["ContainerDefinitions"]
    del made["LogConfiguration"]
    assert json.dumps(made) == json.dumps(
        {
            "Cpu": 256,
            "ResourceRequirements": [{"Type": "GPU", "Value": "ALL"}],
            "Environment": [{"Name": "Rate", "Value": "1.0"}],
            "DockerLabels": own["dockerLabels"],
        }
    )


def test_another_kind_of_device_is_named_as_not_counted():
    answer = ask(task(container(resourceRequirements=[{"type": "NeuronDevice", "value": "ALL"}]), memory=1024))
    assert (answer["task_count"], answer["advice"][-1]) == (15, "Its requirement of NeuronDevice is not counted here.")


def test_the_largest_size_for_two():
    answer = ask(task(memory=8192))
    assert (answer["largest_size"]["memory_mib"], answer["advice"]) == (
        7846,
        ["For 2 to fit, it may take at most 7846 MiB of memory; it takes 8192."],
    )
    assert [ask(task(memory=size), count=2)["fits"] for size in (7846, 7847)] == [True, False]


@pytest.mark.parametrize("sharing", ["none", "mps", "default_runtime"])
def test_two_containers_that_each_require_the_one_gpu(sharing):
    answer = ask(task(container("1"), container("1"), memory=1024), gpu_sharing=sharing)
    assert (answer["task_count"], answer["fits"], answer["limited_by"]) == (0, False, ["gpu"])
    assert "gpu_sharing mps" in answer["advice"][0]
    assert "gpu_sharing default_runtime" in answer["advice"][0]


def test_mps_needs_a_host_that_has_it():
    answer = ask(task(container(4096), memory=1024), gpu_sharing="none")
    assert (answer["task_count"], "needs gpu_sharing mps" in answer["advice"][0]) == (0, True)


def test_a_file_as_describe_task_definition_and_windows_write_it(tmp_path):
    file = tmp_path / "task.json"
    described = {"taskDefinition": task(container("1", memory=None), memory="2048", cpu=None, revision=3), "tags": []}
    file.write_bytes(json.dumps(described, indent=4).replace("\n", "\r\n").encode("utf-8-sig"))
    assert run_module("ecs_task_fit_info", task_definition_file=str(file), host=G4DN)["task_count"] == 1


@pytest.mark.parametrize(
    ("definition", "options", "saying"),
    [
        (task(), {}, "Neither the task nor its container app has memory"),
        (task(memory="4 TB"), {}, "not a whole number"),
        (task(memory="0 GB"), {}, "Neither the task"),
        (task(container("1"), container(1000), memory=1), {}, "all in a task have the same one"),
        (task(container("1.5"), memory=1), {}, "not a whole number"),
        ({"Resources": {}}, {}, "has no containerDefinitions"),
        ([], {}, "has no containerDefinitions"),
        (" \n", {}, "is empty"),
        (task(memory=1024.5), {}, "not a whole number"),
        (task(port_range("9000-8000")), {}, "must be like 8000-8010"),
        (task(memory=1, networkMode="vpc"), {}, "networkMode is 'vpc'"),
        (task(container(resourceRequirements=[{"type": "GPUs", "value": "1"}]), memory=1), {}, "type is 'GPUs'"),
        ("containerDefinitions:\n- name: a\n   memory: 1", {}, "line 3, is not valid YAML"),
        ("- {memory: 1, environment: [{name: CUDA, value: 12.10}]}", {}, "under environment in quotes"),
        ({"containerDefinitions": "x"}, {}, "list of objects"),
        ('{"a": 1, // why\n}', {}, "is not JSON: .*line 1"),
        ("[" * 100_000, {}, "is not JSON"),
        (task(memory=1), {"host": {**G4DN, "cpu": 4}}, "for 4 vCPUs give 4096"),
        (task(memory=1), {"cluster": "x"}, "Give one of"),
    ],
    ids=lambda value: value[:20] if isinstance(value, str) else "",
)
def test_bad_input(definition, options, saying):
    assert re.search(saying, ask(definition, **options)["msg"])


def test_an_instance_as_ecs_reports_it():
    def resources(gpus):
        amounts = [{"name": "CPU", "integerValue": 1024}, {"name": "MEMORY", "integerValue": 5000}]
        return [*amounts, {"name": "GPU", "stringSetValue": gpus}, {"name": "PORTS", "stringSetValue": ["22", "80"]}]

    modes = {"a": ("IDLE", 22563), "b": ("NVIDIA_MPS", 6000), "c": ("DEDICATED", 22563)}
    instance = {
        "ec2InstanceId": "i-1",
        "registeredResources": resources(list("abc")),
        "remainingResources": resources(list("ab")),
        "attributes": [{"name": "ecs.capability.gpu-sharing-mps"}],
        "gpuDevices": [
            {"gpuId": gpu, "sharingMode": mode, "remainingMemoryInMiB": left} for gpu, (mode, left) in modes.items()
        ],
    }
    assert hosts.reported(instance) == fit.HostResources(
        1024, 5000, 1, False, (22563, 6000), 1, frozenset(["tcp/22", "tcp/80"]), "i-1"
    )


some_hosts = st.lists(
    st.builds(fit.HostResources, st.integers(0, 9000), st.integers(100, 9000), st.integers(0, 4)),
    min_size=1,
    max_size=4,
)
some_needs = st.builds(task_definition.Needs, st.integers(0, 4000), st.integers(1, 4000), st.integers(0, 2))


@given(some_needs, some_hosts, st.integers(1, 8))
def test_that_many_of_the_largest_size_do_fit_and_what_fits_need_not_shrink(needs, found, count):
    size = fit.largest_size(needs, found, count)
    largest = replace(needs, cpu=size["cpu"], memory_mib=size["memory_mib"], gpus=size["gpus"])
    assert sum(fit.copies(largest, host) for host in found) >= count
    if sum(fit.copies(needs, host) for host in found) >= count:
        assert all(size[key] >= getattr(needs, key) for key in ("cpu", "memory_mib", "gpus"))
