"""The real slurmd offers no ignored card from the lines that the role writes or accepts."""

from dataclasses import replace

import pytest

from ansible_collections.gpufleet.cluster.plugins.module_utils._host.errors import Refusal
from ansible_collections.gpufleet.cluster.plugins.module_utils._slurm.client.nodes import Node
from ansible_collections.gpufleet.cluster.plugins.module_utils._slurm.gres import Card, Detection
from ansible_collections.gpufleet.cluster.plugins.module_utils._slurm.node import registration, verify
from ansible_collections.gpufleet.cluster.plugins.module_utils._slurm.node.options import Options
from ansible_collections.gpufleet.cluster.plugins.module_utils._slurm.node.registration import (
    Machine,
    Mode,
    RegistrationRequest,
)

A100, T400 = "NVIDIA A100 80GB PCIe", "NVIDIA T400 4GB"
FINDS = Detection(frozenset({"nvml"}), frozenset())
AUTODETECT = "AutoDetect=nvml\n"


def machine(folder, names, ignored, gres_conf):
    cards = [Card(name, f"{folder}/nvidia{minor}", minor in ignored) for minor, name in enumerate(names)]
    return Machine("g1", cards, 1000, Options(), gres_conf, detection=FINDS)


def registered(gpus, dynamic=True):
    return Node("g1", flags=("DYNAMIC_NORM",) if dynamic else (), gpus=gpus, memory_mib=980)


@pytest.mark.parametrize("former", ["", AUTODETECT, "Name=gpu File={}/nvidia[0-2]\n"])
@pytest.mark.parametrize("ignored", [0, 1, 2])
@pytest.mark.parametrize("model", [A100, T400])
def test_slurmd_offers_exactly_the_other_cards(slurm, former, ignored, model):
    names = [model if minor == ignored else A100 for minor in range(3)]
    host = machine(slurm.folder, names, {ignored}, former.format(slurm.folder))
    wanted = registration.describe(host, RegistrationRequest(), None)
    # The fake of AutoDetect needs no plugin, and so no line.
    text, detected = wanted.gres_conf.replace(AUTODETECT, ""), host.cards if former == AUTODETECT else ()
    offered = slurm.gpus(registration.gres_text(wanted.gpus), text, detected)
    assert sorted(offered) == [card.file for card in host.cards if not card.ignored]
    assert (wanted.gres_conf == AUTODETECT) == (former == AUTODETECT and model == T400)


@pytest.mark.parametrize("former", [AUTODETECT, "Name=gpu Type=a100 File=/dev/nvidia[0-2]\n"])
def test_ignoring_a_registered_card_is_no_hardware_fault(former):
    host = machine("/dev", [A100] * 3, {2}, former)
    assert registration.describe(host, RegistrationRequest(), registered({"a100": 3})).gpus == {"a100": 2}


@pytest.mark.parametrize("model", [A100, T400])
def test_an_ignored_card_does_not_hide_the_loss_of_another(model):
    host = machine("/dev", [A100, A100, model], {2}, AUTODETECT)
    host = replace(
        host, gres_conf=registration.describe(host, RegistrationRequest(), None).gres_conf, cards=host.cards[1:]
    )
    with pytest.raises(Refusal, match="registered with 2 GPUs and now has 1"):
        registration.describe(host, RegistrationRequest(), registered({"a100": 2}))


def test_verify_finds_a_sites_line_that_still_counts_the_ignored_card():
    def findings(gpus):
        host = machine("/dev", [A100, A100, T400], {2}, AUTODETECT)
        return " ".join(
            verify.line_problems(host, RegistrationRequest(mode=Mode.VERIFY), registered(gpus, False), "gres.conf")
        )

    assert findings({"a100": 2}) == ""
    assert "GPUs gpu:a100:2,gpu:t400:1 -> gpu:a100:2" in findings({"a100": 2, "t400": 1})
    assert "NodeName=g1 Name=gpu File=/dev/nvidia1" in findings({"": 2})
