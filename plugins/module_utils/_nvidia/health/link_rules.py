"""Which NVLinks should be up. Nothing here touches the host."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

from ..gpu.smi import Device
from . import nvlink
from .findings import JOBS_CONTINUE, WARNING, Finding

WITHOUT_SWITCH = (
    f"{JOBS_CONTINUE}Those that span GPUs are slower. Reboot when the host is idle, and if the links stay down, have "
    "the board or the bridges checked. A virtual machine with part of a board lacks the links to the other GPUs."
)


def _is_on_board(gpu: Device) -> bool:
    """An SXM module is wired to its neighbours. A PCIe card has links only where someone has fitted a bridge."""
    return gpu.pci_id in nvlink.EXPECTED or "SXM" in (gpu.name or "")


def _shortfall(active: int, wanted: int) -> str:
    return f"Only {active} of {wanted} NVLinks are up." if active else "Every NVLink is down."


def findings(gpus: Sequence[Device], active_links: Mapping[str, int], switched: bool) -> Iterator[Finding]:
    for gpu in gpus:
        active = active_links.get(gpu.uuid or "")
        if active is None or gpu.mig_enabled:
            continue
        same_model = [each for each in gpus if each.pci_id == gpu.pci_id]
        best = max(active_links.get(other.uuid or "", 0) for other in same_model)
        wanted = nvlink.EXPECTED.get(gpu.pci_id or "", best)
        finding = Finding.of("nvlink_down", _shortfall(active, wanted), gpu.pci_address)
        if switched:
            if not active or active < wanted:
                yield finding
        # With no link up, it may be a card with no bridge, or a guest's only GPU of a board.
        elif active < wanted and (active or (_is_on_board(gpu) and len(same_model) > 1)):
            # Jobs still run, over the other links or PCIe, and a healthy guest with half a board looks the same.
            yield replace(finding, severity=WARNING, advice=WITHOUT_SWITCH)


def has_unreported(gpus: Sequence[Device], active_links: Mapping[str, int], switched: bool) -> bool:
    linked = [gpu for gpu in gpus if switched or (len(gpus) > 1 and _is_on_board(gpu))]
    return any(gpu.uuid not in active_links for gpu in linked)


def can_have_links(gpus: Sequence[Device], switched: bool) -> bool:
    return switched or len(gpus) > 1 or any(map(_is_on_board, gpus))
