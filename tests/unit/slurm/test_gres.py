"""tests/integration/slurm holds the same files against the real slurmd."""

from dataclasses import replace

import pytest
from hypothesis import given

from ansible_collections.gpufleet.cluster.plugins.module_utils._host.errors import Refusal
from ansible_collections.gpufleet.cluster.plugins.module_utils._host.host import Host
from ansible_collections.gpufleet.cluster.plugins.module_utils._slurm import conf
from ansible_collections.gpufleet.cluster.plugins.module_utils._slurm.client.nodes import Node
from ansible_collections.gpufleet.cluster.plugins.module_utils._slurm.gres import Card, Detection
from ansible_collections.gpufleet.cluster.plugins.module_utils._slurm.node import gpu_types, gres_edit, registration
from ansible_collections.gpufleet.cluster.plugins.module_utils._slurm.node.options import Options
from ansible_collections.gpufleet.cluster.plugins.module_utils._slurm.node.registration import (
    Machine,
    RegistrationRequest,
)
from tests.support.gres_files import FAULTS, MAX_Q, NOISE, WITH_NVML, extra_keys, sites

T4S = [Card("Tesla T4", "/dev/nvidia1"), Card("Tesla T4", "/dev/nvidia0")]
TWO_MODELS = [Card("NVIDIA GeForce RTX 4090", "/dev/nvidia0"), Card("NVIDIA GeForce RTX 3090", "/dev/nvidia1")]
JOINED = Node("g1", flags=("DYNAMIC_NORM",), gpus={"t4": 2}, memory_mib=980)


def described(text, node=None, cards=T4S, request=None, **more):
    return registration.describe(
        Machine("g1", cards, 1000, Options(), text, **more), request or RegistrationRequest(), node
    )


@given(sites())
def test_a_file_that_works_is_left_alone_by_static_and_passes_verify(site):
    assert site.after_static(site.text) == site.text
    assert site.passes_verify(site.text)


@given(sites(faults=FAULTS))
def test_mending_loses_nothing_and_ends_in_a_file_that_passes(site):
    after = site.after_static(site.text)
    assert site.passes_verify(site.text) == (after == site.text)
    assert site.passes_verify(after)
    assert site.after_static(after) == after
    assert all(keys <= extra_keys(after)[minor] for minor, keys in extra_keys(site.text).items())
    assert all(after.count(line) == site.text.count(line) for line in NOISE[1:])
    assert ("# a note" in after) == ("# a note" in site.text)


@pytest.mark.parametrize(
    ("text", "cards", "gres"),
    [
        ("NodeName=g[1-4] Name=gpu Type=t4 File=/dev/nvidia[0-1]\n", T4S, "gpu:t4:2"),
        ("NodeName=g[1-4] Name=gpu File=/dev/nvidia[0-1]\n", T4S, "gpu:2"),
        ("Name=gpu Type=turing Files=/dev/nvidia0,/dev/nvidia1 Cores=0-3\n", T4S, "gpu:turing:2"),
        ("Name=gpu MultipleFiles=/dev/dri/card1,/dev/nvidia1\n", T4S[:1], "gpu:1"),
        ("AutoDetect=nvml\nName=gpu Type=tesla Count=2\n", T4S, "gpu:tesla:2"),
        ("AutoDetect=nvml\n", [Card(MAX_Q, "/dev/nvidia0")], "gpu:rtx_pro_6000_blackwell_max-q_workstation_edition:1"),
        (
            "Name=gpu Type=rtx3090 File=/dev/nvidia1\nName=gpu Type=rtx4090 File=/dev/nvidia0\n",
            TWO_MODELS,
            "gpu:rtx4090:1,gpu:rtx3090:1",
        ),
    ],
)
def test_a_new_node_registers_what_its_file_says(text, cards, gres):
    wanted = described(text, cards=cards, detection=WITH_NVML)
    assert (wanted.gres_conf, wanted.options.get("Gres")) == (text, gres)


def test_lines_that_lack_the_registered_type_get_it_and_each_file_keeps_its_keys():
    text = "Name=gpu File=/dev/nvidia0 Cores=0-3 Flags=nvidia_gpu_env # left\nName=gpu File=/dev/nvidia1 CPUs=4-7\n"
    assert described(text, JOINED).gres_conf == (
        "Name=gpu Type=t4 File=/dev/nvidia1 CPUs=4-7 Flags=nvidia_gpu_env\n"
        "Name=gpu Type=t4 File=/dev/nvidia0 Cores=0-3 Flags=nvidia_gpu_env # left\n"
    )


def test_lines_with_links_keep_their_order():
    text = "Name=gpu File=/dev/nvidia0 Links=-1,2\nName=gpu File=/dev/nvidia1 Links=2,-1\n"
    assert described(text, JOINED).gres_conf == text.replace("File", "Type=t4 File")


def test_the_keys_of_a_device_that_is_gone_stay_as_a_comment():
    after = described("Name=gpu Type=t4 File=/dev/nvidia7 Cores=0-3\n", JOINED).gres_conf
    assert after.splitlines()[:2] == [
        "# Name=gpu Type=t4 File=/dev/nvidia7 Cores=0-3",
        "Name=gpu Type=t4 File=/dev/nvidia1",
    ]


def test_cores_are_set_aside_only_when_the_controller_names_them():
    text, invalid = "Name=gpu Type=t4 File=/dev/nvidia[0-1] Cores=0-3\n", replace(JOINED, flags=("INVALID_REG",))
    assert described(text, replace(invalid, reason="Low RealMemory")).gres_conf == text
    reason = "gres/gpu GRES core specification 0-3 for node g1 doesn't match socket boundaries."
    after = described(text, replace(invalid, reason=reason)).gres_conf
    assert after.startswith("Name=gpu Type=t4 File=/dev/nvidia1 # The controller rejected Cores=0-3\n")


def test_replaced_cards_get_their_own_type():
    wanted = described("Name=gpu Type=t4 File=/dev/nvidia[0-1]\n", JOINED, [replace(c, name="NVIDIA L4") for c in T4S])
    assert wanted.gpus == {"l4": 2}


def test_a_type_that_autodetect_rejected_is_replaced_and_one_that_works_by_its_lines_stays():
    former, cards = "rtx_pro_6000_blackwell_max_q_workstation_edition", [Card(MAX_Q, "/dev/nvidia0")]
    node, lines = replace(JOINED, gpus={former: 1}), f"AutoDetect=nvml\nName=gpu Type={former} File=/dev/nvidia0\n"
    assert described(lines, node, cards, detection=WITH_NVML).gpus == {former: 1}
    rejected = replace(node, flags=("DYNAMIC_NORM", "INVALID_REG"))
    wanted = described("AutoDetect=nvml\n", rejected, cards, detection=WITH_NVML)
    assert (wanted.gpus, wanted.gres_conf) == ({former.replace("max_q", "max-q"): 1}, "AutoDetect=nvml\n")


def test_autodetect_without_its_plugin_stays_only_where_slurmd_goes_on_with_the_lines():
    lines = "Name=gpu Type=t4 File=/dev/nvidia[0-1]\n"
    text = f"AutoDetect=nvml\n{lines}"
    assert described(text, JOINED, detection=Detection(fails=frozenset())).gres_conf == text
    assert described(text, JOINED).gres_conf == lines


def test_an_included_file_counts_and_is_never_edited():
    text, lines = "Include gpus.conf\n", "Name=gpu Type=t4 File=/dev/nvidia[0-1] Cores=0-3\n"
    assert described(text, JOINED, gres_with_includes=lines).gres_conf == text
    with pytest.raises(Refusal, match=r"Include lines(.|\n)*NodeName=g1 Name=gpu Type=t4 File=/dev/nvidia0 Cores=0-3"):
        described(text, JOINED, gres_with_includes=lines.replace("[0-1]", "0"))


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("NodeName=g[1-4] Name=gpu File=/dev/nvidia[0-3] # Z\udcfcrich\n", "other nodes share it.*Z\ufffdrich"),
        ("Name=gpu File=/dev/nvidia0 Flags=no_gpu_env\nName=gpu File=/dev/nvidia1 Flags=amd_gpu_env\n", "same Flags"),
    ],
)
def test_what_only_the_site_can_decide_is_refused(text, cause):
    with pytest.raises(Refusal, match=cause):
        described(text, JOINED)


def test_a_comment_in_latin_1_keeps_its_bytes(tmp_path):
    (tmp_path / "gres.conf").write_bytes(b"# Z\xfcrich\n")
    after = described(conf.read(Host(tmp_path), "/gres.conf")).gres_conf
    assert conf.encode(after).startswith(b"# Z\xfcrich\nName=gpu")


def test_shard_lines_keep_their_keys_when_the_count_changes():
    text = "Name=gpu Type=t4 File=/dev/nvidia[0-1]\n"
    text += "Name=shard Count=4 File=/dev/nvidia0\nName=shard Count=4 File=/dev/nvidia1\n"
    assert described(text, JOINED, request=RegistrationRequest(shards=6)).gres_conf == text.replace(
        "Count=4", "Count=6"
    )


def test_a_card_that_comes_back_under_another_minor_takes_its_keys_along():
    text = "Name=gpu File=/dev/nvidia0 Cores=0-3\nName=gpu File=/dev/nvidia1 Cores=4-7\n"
    moves = {"/dev/nvidia0": "/dev/nvidia1", "/dev/nvidia1": "/dev/nvidia0"}
    after = "Name=gpu File=/dev/nvidia1 Cores=0-3\nName=gpu File=/dev/nvidia0 Cores=4-7\n"
    assert gres_edit.with_moved_files(text, "g1", moves) == after
    shared = "NodeName=g[1-4] Name=gpu File=/dev/nvidia[0-1]\n"
    assert gres_edit.with_moved_files(shared, "g1", moves) == shared


@pytest.mark.parametrize(
    ("name", "in_use", "kind"),
    [
        ("NVIDIA A100-SXM4-80GB", [], "a100"),
        ("NVIDIA A100-SXM4-80GB", ["a10", "t4"], "a100"),
        ("NVIDIA A100-SXM4-80GB", ["a100-sxm4-80gb"], "a100-sxm4-80gb"),
        ("NVIDIA GeForce RTX 3080", [], "rtx_3080"),
        ("NVIDIA GeForce RTX 3090 Ti", ["rtx3090", "rtx3090ti"], "rtx3090ti"),
        ("TITAN X (Pascal)", [], "titan_x"),
        ("", [], "nvidia"),
    ],
)
def test_gpu_types(name, in_use, kind):
    assert gpu_types.type_of(name, in_use) == kind
