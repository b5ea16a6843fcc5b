"""What the collection believes of Slurm, held against Debian's Slurm 22.05 and 24.11."""

import socket
from functools import partial

import pytest
from hypothesis import event, given
from hypothesis import strategies as st

from ansible_collections.gpufleet.cluster.plugins.module_utils._slurm.gres import Card
from ansible_collections.gpufleet.cluster.plugins.module_utils._slurm.node import gpu_types, naming, plugstack
from ansible_collections.gpufleet.cluster.plugins.module_utils._slurm.node.options import Options
from tests.support import spank
from tests.support.gres_files import FAULTS, MAX_Q, extra_keys, sites

pytestmark = pytest.mark.slow


@pytest.mark.parametrize("faults", [(), FAULTS], ids=["right", "faulty"])
@given(data=st.data())
def test_what_slurmd_maps_rightly_is_left_alone_and_the_rest_is_fixed_with_its_keys(slurm, faults, data):
    site = data.draw(sites(slurm.folder, faults))
    right = {card.file: site.types[card.name] for card in site.cards}

    def is_right(text):
        return slurm.gpus(site.gres, text, site.cards if site.autodetects else ()) == right

    works, after = is_right(site.text), site.after_static(site.text)
    event(f"works: {works}")
    assert site.passes_verify(site.text) == (after == site.text)
    assert after == site.text if works else is_right(after)
    for minor, keys in extra_keys(site.text).items():
        assert keys <= extra_keys(after)[minor]


@pytest.mark.parametrize("name", [MAX_Q, "NVIDIA A100-SXM4-80GB", "TITAN X (Pascal)", "NVIDIA GeForce RTX 3080 Ti"])
def test_autodetect_takes_our_type(slurm, name):
    card, kind = Card(name, f"{slurm.folder}/nvidia0"), gpu_types.type_of(name)
    assert slurm.gpus(f"gpu:{kind}:1", "AutoDetect=nvml\n", [card]) == {card.file: kind}


@pytest.mark.parametrize(
    ("lines", "expected"),
    [
        ("NodeName=rack1-a NodeHostname=gpu1", "rack1-a"),
        ("NodeName=r[1-2] NodeHostname=gpu0,gpu1.example.org", "r2"),
        ("NodeName=gpu1.example.org", "gpu1.example.org"),
        ("NodeName=solo NodeHostname=localhost", "solo"),
        ("NodeName=gpu2", "gpu1"),
    ],
)
def test_scontrol_gives_the_nodes_name(slurm, host, monkeypatch, lines, expected):
    host.name = "gpu1.example.org"
    monkeypatch.setattr(socket, "gethostbyname_ex", lambda name: (name, [], []))
    slurm.configure(lines)
    assert naming.node_name(host, Options(), partial(naming.ask_slurm, host)) == expected


def test_sruns_loader_takes_only_a_plugin_of_its_own_release(slurm, host, tmp_path):
    slurm.configure("")
    folders = [str(slurm.programs.plugins), str(tmp_path)]
    spank.build(tmp_path / "right.so", host.run("srun", "--version").checked())
    spank.build(tmp_path / "old.so", "21.08.8")
    assert plugstack.problem(host, plugstack.Plugin("right.so", is_required=True), folders) is None
    old = plugstack.Plugin(f"{tmp_path}/old.so", is_required=False)
    assert "Incompatible plugin version" in plugstack.problem(host, old, folders)
