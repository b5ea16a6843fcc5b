"""NVIDIA's devices on the PCI bus, and the network cards that matter to them. Needs no driver."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from ..._host.files import peek
from ..._host.host import Host
from .. import table

NVIDIA, MELLANOX, AMAZON = 0x10DE, 0x15B3, 0x1D0F
DISPLAY, COMPUTE, PCI_BRIDGE, BRIDGE = 0x0300, 0x0302, 0x0604, 0x0680
PASSED_THROUGH = ("vfio-pci", "pci-stub")


@dataclass(frozen=True)
class Function:
    path: Path
    vendor: int
    device: int
    subsystem: int
    kind: int
    driver: str | None

    @property
    def is_gpu(self) -> bool:
        # A virtual function is a slice of a GPU that is listed already.
        return self.vendor == NVIDIA and self.kind in (DISPLAY, COMPUTE) and not (self.path / "physfn").is_symlink()

    @property
    def is_efa(self) -> bool:
        return self.vendor == AMAZON and self.device >> 4 == 0xEFA

    @property
    def passed_through(self) -> bool:
        return self.driver in PASSED_THROUGH


def _number(path: Path) -> int:
    return int(peek(path) or "0", 16)


def read(host: Host) -> list[Function]:
    found = []
    for entry in sorted(host.path("/sys/bus/pci/devices").glob("*")):
        if (vendor := _number(entry / "vendor")) in (NVIDIA, MELLANOX, AMAZON):
            device, subsystem, kind = (_number(entry / name) for name in ("device", "subsystem_device", "class"))
            driver = (entry / "driver").readlink().name if (entry / "driver").is_symlink() else None
            found.append(Function(entry, vendor, device, subsystem, kind >> 8, driver))
    return found


def fabric(bus: Sequence[Function]) -> str | None:
    """What this host has to manage. Switches that are handed to a guest are the guest's."""
    own = [each for each in bus if not each.passed_through]
    gpus = {each.device for each in own if each.is_gpu}
    if gpus & table.MULTI_NODE_DEVICES:
        return table.MULTI_NODE
    if any(each.vendor == NVIDIA and each.kind == BRIDGE for each in own):
        return table.NVSWITCH
    # Only older and graphics chips are ruled out by their ids, so that a board newer than the table is recognised.
    if not any(gpu >= table.FIRST_NVLINK5_DEVICE and gpu not in table.BLACKWELL_WITHOUT_NVLINK for gpu in gpus):
        return None
    # The bridge's own data, since /sys/class/infiniband is empty until mlx5_ib is loaded.
    if any("SW_MNG" in peek(each.path / "vpd") for each in own if each.vendor == MELLANOX):
        return table.NVLINK5
    # NVIDIA's own PCIe root ports mean NVIDIA's CPU, and such a tray has its switches elsewhere in the rack.
    return table.MULTI_NODE if any(each.vendor == NVIDIA and each.kind == PCI_BRIDGE for each in own) else None
