import json
import re
from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ansible_collections.gpufleet.cluster.plugins.module_utils._ecs import fit, hosts, task_definition
from tests.support.ecs_tasks import container, task
from tests.support.on_cloud import run_module

G4DN = {"cpu": 4096, "memory_mib": 15693, "gpus": 1, "gpu_memory_mib": 14900}


def ask(definition, **options):
    return run_module("ecs_task_fit_info", task_definition=definition, **{"host": G4DN, **options})


def port(host_port, **more):
    return container(memory=1024, portMappings=[{"containerPort": 80, "hostPort": host_port, **more}])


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
    ],
)
def test_it_counts_as_ecs_does(definition, count, limited_by):
    answer = ask(definition)
    assert (answer["task_count"], answer["limited_by"], answer["estimated"]) == (count, limited_by, False)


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
        ({"ContainerDefinitions": [{}]}, {}, "camelCase"),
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
    assert hosts.reported(instance) == fit.Host(
        1024, 5000, 1, False, (22563, 6000), 1, frozenset(["tcp/22", "tcp/80"]), "i-1"
    )


some_hosts = st.lists(
    st.builds(fit.Host, st.integers(0, 9000), st.integers(100, 9000), st.integers(0, 4)), min_size=1, max_size=4
)
some_needs = st.builds(task_definition.Needs, st.integers(0, 4000), st.integers(1, 4000), st.integers(0, 2))


@given(some_needs, some_hosts, st.integers(1, 8))
def test_that_many_of_the_largest_size_do_fit_and_what_fits_need_not_shrink(needs, found, count):
    size = fit.largest_size(needs, found, count)
    largest = replace(needs, cpu=size["cpu"], memory_mib=size["memory_mib"], gpus=size["gpus"])
    assert sum(fit.copies(largest, host) for host in found) >= count
    if sum(fit.copies(needs, host) for host in found) >= count:
        assert all(size[key] >= getattr(needs, key) for key in ("cpu", "memory_mib", "gpus"))
