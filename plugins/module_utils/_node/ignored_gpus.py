"""What gpufleet_ignored_gpus means for a whole node. The host keeps a copy, for all that runs outside of a plan."""

from __future__ import annotations

import contextlib
import re

from .._health_agent import config
from .._health_agent.config import REPORT, Config
from .._health_agent.install import HealthRequest
from .._host import stored, wording
from .._host.errors import Refusal
from .._host.host import Host
from .._host.plan import Change, FileChange, Plan
from .._nvidia.gpu import hardware, ignore_list
from .._nvidia.gpu.facts import Facts
from .._nvidia.gpu.ignore_list import VARIABLE, IgnoreList, describe
from .._nvidia.gpu.smi import Device
from .node import Node

# Cards that are sold to drive a screen have no more.
DISPLAY_CARD_MIB = 8192


def _check_count(host: Host, found: Facts, list_changes: bool, health: Config | None) -> None:
    """A count that still includes the ignored cards would drain every host that shares it."""
    installed = config.usable(host)
    wanted = health or installed
    expected, count = wanted and wanted.settings.expected_gpus, len(found.own_devices)
    if not (wanted and expected and found.ignored) or count >= expected or wanted.action == REPORT:
        return
    if list_changes or not installed or installed.action == REPORT or installed.settings.expected_gpus != expected:
        raise Refusal(
            f"gpu_health_expected_gpus is {expected}, and without its ignored cards this host has {count}. The health "
            "check would drain it at once. Lower the number, and run site."
        )


def plan(host: Host, wanted: IgnoreList, found: Facts | None, health: Config | None) -> Plan:
    """`found` may be None if the list is empty."""
    result, before = Plan(), IgnoreList()
    with contextlib.suppress(stored.Damaged):
        before = ignore_list.load(host)
    ignored = found.ignored if found else ()
    if found:
        if found.ignores_all:
            raise Refusal(found.all_ignored_problem)
        _check_count(host, found, wanted.keys != before.keys, health)
        result.warnings += wanted.warnings([*found.devices, *ignored])
        result.warnings += _display_card_warnings(found)
    text, former = wanted.text(ignored), host.read_bytes(ignore_list.PATH)
    if former == (text and text.encode()):
        return result
    addresses, former_addresses = ({card.pci_address for card in cards} for cards in (ignored, before.cards))
    added = [f"ignore the {describe(card)}" for card in ignored if card.pci_address not in former_addresses]
    dropped = [f"stop ignoring the {describe(card)}" for card in before.cards if card.pci_address not in addresses]
    result.changes += map(Change, [*added, *dropped])
    # Not want_file, which would refuse a damaged copy.
    if text:
        result.files[ignore_list.PATH] = text
    else:
        result.removed_files.append(ignore_list.PATH)
    result.add(f"{'write' if text else 'remove'} {ignore_list.PATH}")
    result.diffs.append(FileChange(ignore_list.PATH, (former or b"").decode(errors="replace"), text or ""))
    return result


def plan_for(node: Node) -> Plan:
    options = node.request.options["gpu_health"] if "gpu_health" in node.request.chosen else None
    health = HealthRequest.of(options).config if options else None
    # The health check alone must not depend on nvidia-smi.
    needs_facts = node.ignoring or {"nvidia_driver", "slurm_node", "ecs_agent"}.intersection(node.request.chosen)
    return plan(node.host, node.ignoring, node.facts if needs_facts else None, health)


def require_in_force(host: Host, wanted: IgnoreList) -> None:
    """For an upgrade. Only site tells the scheduler of a change."""
    if wanted.keys != ignore_list.on_host(host).keys:
        raise Refusal(
            f"{VARIABLE} has changed since site last ran on this host. Run site first, with the driver version that "
            "the host has now."
        )


def _is_display_card(card: Device, found: Facts) -> bool:
    """A small card with display outputs, beside a card that is neither."""

    def is_small(device: Device) -> bool:
        return device.pci_address in found.kernel.display_gpus and (device.memory_mib or 0) <= DISPLAY_CARD_MIB

    return is_small(card) and not all(is_small(other) or other.pci_id == card.pci_id for other in found.own_devices)


def _display_card_warnings(found: Facts) -> list[str]:
    return [
        f"The {describe(card)} looks like a display card. It counts as a GPU for the driver, the scheduler and the "
        f"health checks. {ignore_list.how_to_ignore(card.pci_address)}"
        for card in found.own_devices
        if _is_display_card(card, found)
    ]


def with_way_out(refusal: str, found: Facts) -> str:
    """For a refusal of the driver that names one of a host's different models."""
    models = {card.pci_id: hardware.label_of(int(card.pci_id[5:], 16)) for card in found.own_devices if card.pci_id}
    named = {pci_id for pci_id, label in models.items() if re.search(rf"\b{re.escape(label)}\b", refusal)}
    if len(models) < 2 or not named:
        return refusal
    cards = (f"{models[card.pci_id]} at {card.pci_address}" for card in found.own_devices if card.pci_id in named)
    return f"{refusal} To leave a card out, add its PCI address to {VARIABLE}. This host has {wording.some(cards, 16)}."


def _ahead_of_others(found: Facts) -> list[Device]:
    order = [card.pci_address for card in found.listed]
    last = max((order.index(card.pci_address) for card in found.own_devices if card.pci_address in order), default=0)
    return [card for card in found.listed_ignored if order.index(card.pci_address) < last]


def _how_to_hide(card: Device) -> str:
    return (
        f"To hide it from CUDA, put `NVreg_ExcludedGpus: {card.uuid}` in nvidia_driver_module_options, and run site "
        "with nvidia_driver_allow_reboot."
    )


def check_cuda_numbers(found: Facts) -> None:
    """Slurm numbers only the GPUs that it has. CUDA numbers all: the fastest first, and equal ones in PCI order."""
    for card in _ahead_of_others(found):
        place = found.listed.index(card)
        if any(other.pci_id == card.pci_id for other in found.listed[place:] if other in found.own_devices):
            raise Refusal(
                f"Slurm's jobs would still run on the ignored {describe(card)}. CUDA counts it before other cards of "
                f"its model, and Slurm would not. {_how_to_hide(card)}"
            )


def cuda_number_warnings(found: Facts) -> list[str]:
    """For an ignored card of another model, whose place in CUDA's order is not certain."""
    warnings, ahead = [], _ahead_of_others(found)
    for card in found.listed_ignored:
        others = [other for other in found.own_devices if other.pci_id != card.pci_id]
        if any((card.memory_mib or 0) >= (other.memory_mib or 0) for other in others):
            cause = "if CUDA takes it for the faster card"
        elif card in ahead:
            cause = "if it sets CUDA_DEVICE_ORDER=PCI_BUS_ID"
        else:
            continue
        warnings.append(f"A Slurm job gets the ignored {describe(card)} {cause}. {_how_to_hide(card)}")
    return warnings
