from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ansible_collections.gpufleet.cluster.plugins.module_utils._host.errors import Refusal
from ansible_collections.gpufleet.cluster.plugins.module_utils._host.host import Host
from ansible_collections.gpufleet.cluster.plugins.module_utils._slurm.client.nodes import Node
from ansible_collections.gpufleet.cluster.plugins.module_utils._slurm.gres import Card, Detection
from ansible_collections.gpufleet.cluster.plugins.module_utils._slurm.node import (
    registration,
    slurmd_action,
    slurmd_setup,
    verify,
)
from ansible_collections.gpufleet.cluster.plugins.module_utils._slurm.node.cluster_config import ClusterConfig
from ansible_collections.gpufleet.cluster.plugins.module_utils._slurm.node.membership import Rule
from ansible_collections.gpufleet.cluster.plugins.module_utils._slurm.node.options import Options
from ansible_collections.gpufleet.cluster.plugins.module_utils._slurm.node.registration import (
    Machine,
    Mode,
    RegistrationRequest,
)
from ansible_collections.gpufleet.cluster.plugins.module_utils._slurm.node.slurmd_action import Action
from tests.support.gres_files import WITH_NVML

STATIC, VERIFY = RegistrationRequest(mode=Mode.STATIC), RegistrationRequest(mode=Mode.VERIFY)
GRES = "Name=gpu Type=t4 File=/dev/nvidia1\nName=gpu Type=t4 File=/dev/nvidia0\n"
CARDS = [Card("Tesla T4", "/dev/nvidia1"), Card("Tesla T4", "/dev/nvidia0")]
SITES = Machine("g1", CARDS, 128517, Options(), GRES, layout={"CPUs": "8"})
OURS = replace(SITES, config=ClusterConfig({"all": Rule(["ALL"]), "big": Rule(["b[1-4]"])}, own_line=True))
NODE = Node("g1", gpus={"t4": 2}, gres="gpu:t4:2(S:0)", cpus=8, memory_mib=125946)


def decide(machine, request, node=NODE):
    return slurmd_action.decide(
        machine, registration.describe_or_refuse(machine, request, node), node, running=True, stale=False
    )


def configless(site_gres="", own_gres=(), has_nvml=False):
    config = replace(OURS.config, site_gres=site_gres, own_gres=own_gres)
    options, detection = Options.parse("--conf-server head"), WITH_NVML if has_nvml else Detection()
    return replace(OURS, config=config, gres_conf=config.gres, configless=True, options=options, detection=detection)


def test_a_new_nodes_line_has_its_layout_resources_and_partition():
    request = replace(STATIC, shards=4, features=["ib"], partitions=["all", "train"])
    wanted = registration.describe_or_refuse(
        replace(OURS, options=Options.parse("-v -Z --conf Gres=gpu:1")), request, None
    )
    assert wanted.line == "NodeName=g1 CPUs=8 RealMemory=125946 Gres=gpu:t4:2,shard:8 Feature=ib,partition_train"
    assert wanted.gres_conf == GRES + "Name=shard Count=8\n"
    assert str(wanted.options) == "-v"


def test_memory_that_moves_a_little_changes_no_line():
    assert decide(replace(OURS, memory_mib=128516), STATIC).action is Action.NOTHING


@given(st.sampled_from([{"shards": 2}, {"features": ["ib"]}, {"partitions": ["new"]}, {"real_memory": 9}]))
def test_a_change_is_made_only_on_an_idle_node(change):
    assert decide(OURS, replace(STATIC, **change)).action is Action.DEFINE
    busy = decide(OURS, replace(STATIC, **change), replace(NODE, jobs=("7",)))
    assert (busy.action, busy.write_gres, busy.write_options) == (Action.NOTHING, False, False)
    assert "Slurm job 7" in busy.postponed


def test_a_node_becomes_configless_only_when_idle():
    machine = replace(configless(GRES), options=Options(), conf_server="head:6817")
    assert str(registration.describe_or_refuse(machine, STATIC, NODE).options) == "--conf-server head:6817"
    assert decide(machine, STATIC).action is Action.RESTART
    assert not decide(machine, STATIC, replace(NODE, jobs=("7",))).write_options


def test_unset_shards_and_partitions_stay_and_empty_ones_go():
    node = replace(NODE, gres="gpu:t4:2,shard:t4:8(S:0)", features=("ib", "partition_x"))
    machine = replace(OURS, gres_conf=GRES + "Name=shard Count=8\n")
    assert decide(machine, replace(STATIC, features=["ib"]), node).action is Action.NOTHING
    emptied = registration.describe_or_refuse(machine, replace(STATIC, shards=0, partitions=[]), node)
    assert emptied.line.endswith("Gres=gpu:t4:2 Feature=ib")
    assert emptied.gres_conf == GRES


def test_a_sites_line_that_works_is_left_alone_and_one_that_does_not_is_printed():
    modest = Node("g1", gpus={"": 2}, gres="gpu:2", cpus=4, memory_mib=64000)
    assert decide(SITES, STATIC, modest).action is Action.NOTHING
    with pytest.raises(Refusal, match=r"GPUs gpu:4 -> gpu:2.*\n    NodeName=g1 CPUs=8 RealMemory=64000 Gres=gpu:2$"):
        decide(SITES, STATIC, replace(modest, gpus={"": 4}))


def test_a_sites_own_name_for_its_cards_is_right():
    machine = replace(SITES, gres_conf=GRES.replace("t4", "turing"))
    assert decide(machine, STATIC, replace(NODE, gpus={"turing": 2})).action is Action.NOTHING


@pytest.mark.parametrize(
    ("cores", "expected"),
    [
        ([(0, "0,4"), (0, "1,5"), (1, "2,6"), (1, "3,7")] * 2, "8 2 2 2"),
        ([(0, "0-1"), (0, "0-1"), (0, "2")], "3"),
    ],
)
def test_the_cpu_layout_and_that_of_unequal_cores(tmp_path, cores, expected):
    cpu_folder = tmp_path / "sys/devices/system/cpu"
    (cpu_folder / "cpu99").mkdir(parents=True)
    for number, (socket, siblings) in enumerate(cores):
        (folder := cpu_folder / f"cpu{number}" / "topology").mkdir(parents=True)
        (folder / "physical_package_id").write_text(f"{socket}\n")
        (folder / "thread_siblings_list").write_text(f"{siblings}\n")
    assert " ".join(slurmd_setup.cpu_layout(Host(tmp_path)).values()) == expected


def test_a_lost_gpu_never_shrinks_our_line():
    with pytest.raises(Refusal, match="hardware fault"):
        decide(replace(OURS, cards=CARDS[:1]), STATIC)


def test_a_sites_partition_that_would_not_take_the_node_comes_as_lines():
    with pytest.raises(Refusal, match="NodeSet=partition_big Feature=partition_big"):
        decide(OURS, replace(STATIC, partitions=["big"]))


@pytest.mark.parametrize(
    ("site_gres", "has_nvml", "lines"),
    [
        ("", False, GRES.splitlines()),
        ("NodeName=g[2-9] Name=gpu File=/dev/nvidia0\n", False, GRES.splitlines()),
        ("AutoDetect=nvml\n", False, ["AutoDetect=off", *GRES.splitlines()]),
        ("AutoDetect=nvml\n", True, []),
        ("NodeName=g[1-9] Name=gpu Type=t4 File=/dev/nvidia[0-1]\n", False, []),
    ],
)
def test_a_configless_node_adds_only_what_the_controllers_gres_conf_lacks(site_gres, has_nvml, lines):
    own = registration.describe_or_refuse(configless(site_gres, (), has_nvml), STATIC, NODE).gres_lines
    assert own == [f"NodeName=g1 {line}" for line in lines]
    assert decide(configless(site_gres, own, has_nvml), STATIC).action is Action.NOTHING


def test_a_dynamic_configless_node_prints_its_gres_lines_since_it_writes_nothing_on_the_controller():
    with pytest.raises(Refusal, match="\n    NodeName=g1 Name=gpu Type=t4 File=/dev/nvidia1\n"):
        registration.describe_or_refuse(configless(), RegistrationRequest(), None)


def test_verify_says_nothing_of_a_right_node_and_gives_each_line_of_a_missing_one():
    assert list(verify.line_problems(SITES, VERIFY, NODE, "gres.conf")) == []
    said = "\n".join(verify.line_problems(replace(SITES, gres_conf=""), VERIFY, None, "gres.conf"))
    assert "    NodeName=g1 CPUs=8 RealMemory=125946 Gres=gpu:t4:2\n" in said
    assert said.endswith("    NodeName=g1 Name=gpu Type=t4 File=/dev/nvidia0")


@pytest.mark.parametrize(
    "request_",
    [{"partitions": ["a b"]}, {"partitions": ["x\nInclude /y"]}, {"partitions": ["default"]}, {"shards": -1}],
)
def test_bad_requests_are_refused(request_):
    with pytest.raises(Refusal, match=r"cannot be the name|from 0 to"):
        registration.describe_or_refuse(OURS, replace(STATIC, **request_), None)
