"""The GPUs of a host as Slurm is told of them."""

from __future__ import annotations

from .._host.errors import Refusal
from .._nvidia.gpu import hardware
from .._nvidia.gpu.facts import Facts
from .._slurm.gres import Card
from . import ignored_gpus


def cards_of(facts: Facts, before_reboot: bool = False) -> list[Card] | None:
    """None unless the driver answers: a node that cannot run a job must not be offered one."""
    if not facts.answers:
        return None
    if any(device.mig_enabled for device in facts.own_devices):
        raise Refusal("A GPU has MIG enabled, and slurm_node registers whole GPUs only.")
    if any(device.minor is None for device in facts.own_devices):
        raise Refusal("nvidia-smi gives no minor number for a GPU, so its device file is unknown.")
    if not before_reboot:
        ignored_gpus.check_cuda_numbers(facts)
    cards = [Card(device.name or "", f"/dev/nvidia{device.minor}") for device in facts.own_devices]
    for device in facts.ignored:
        if device.minor is not None:
            name = device.name if device in facts.listed_ignored else None
            cards.append(Card(name or "", f"/dev/nvidia{device.minor}", ignored=True))
    return cards


def expected_cards(facts: Facts) -> list[Card]:
    """A guess, for a diff: without the driver, a card has only its PCI id."""
    models = (hardware.label_of(int(device.pci_id[-4:], 16)) if device.pci_id else "" for device in facts.own_devices)
    return [Card("" if ":" in model else model, f"/dev/nvidia{minor}") for minor, model in enumerate(models)]
