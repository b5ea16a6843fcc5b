"""What the kernel shows of the GPUs and the driver. None of it needs nvidia-smi."""

from __future__ import annotations

import contextlib
import os
import re
from dataclasses import dataclass
from pathlib import Path

from .._host.commands import run
from .._host.files import peek
from .._host.versions import Version
from . import table
from .choice import Driver
from .smi import Device

# Debian's own packages rename the file, and reach it by an alias.
MODULE_FILE = re.compile(r"(?m)^((?:\S*/)?nvidia(?:-current|-tesla(?:-[0-9]+)?)?(?:-open)?\.ko[.\w]*):")
# These hold the devices open and are nobody's job. The kernel cuts a name at 15 characters.
DAEMONS = (
    "nvidia-persiste",
    "nv-fabricmanage",
    "nv-hostengine",
    "dcgm-exporter",
    "nvidia-imex",
    "nvidia-smi",
    "slurmd",
)


@dataclass(frozen=True)
class Kernel:
    release: str
    gpus: tuple[Device, ...] = ()
    nvswitch: bool = False
    nouveau: bool = False
    # It draws the console, and cannot be unloaded.
    nouveau_busy: bool = False
    loaded: Driver | None = None
    on_disk: tuple[Driver, ...] = ()


def _loaded(root: Path) -> Driver | None:
    banner = peek(root / "proc/driver/nvidia/version")
    found = re.search(r"NVRM version:.* ([0-9]+\.[0-9.]*[0-9]) ", banner)
    module = table.OPEN if "Open Kernel Module" in banner else table.PROPRIETARY
    return Driver(Version.of(found[1]), module) if found else None


def _on_disk(modules: Path) -> tuple[Driver, ...]:
    drivers = []
    for name in MODULE_FILE.findall(peek(modules / "modules.dep")):
        fields = dict(re.findall(r"(?m)^(version|license):\s*(.*)", run("modinfo", str(modules / name)).out))
        if version := Version.find(fields.get("version", "")):
            drivers.append(Driver(version, table.PROPRIETARY if fields.get("license") == "NVIDIA" else table.OPEN))
    return tuple(sorted(drivers))


def read(root: Path) -> Kernel:
    gpus, nvswitch = [], False
    for entry in sorted(root.glob("sys/bus/pci/devices/*")):
        if peek(entry / "vendor") != "0x10de":
            continue
        kind, link = peek(entry / "class")[:6], entry / "driver"
        nvswitch |= kind == "0x0680"
        # A virtual function is a slice of a GPU that is listed already.
        if kind in ("0x0300", "0x0302") and not (entry / "physfn").is_symlink():
            driver = link.readlink().name if link.is_symlink() else None
            gpus.append(
                Device(pci_address=entry.name, pci_id=f"10de:{peek(entry / 'device')[2:]}", kernel_driver=driver)
            )
    release = os.uname().release
    nouveau = root / "sys/module/nouveau"
    busy = peek(nouveau / "refcnt") not in ("", "0")
    on_disk = _on_disk(root / "lib/modules" / release)
    return Kernel(release, tuple(gpus), nvswitch, nouveau.exists(), busy, _loaded(root), on_disk)


def described_by_driver(root: Path) -> list[Device]:
    """The loaded module's own list, which still answers under a version mismatch. It hangs when the driver does."""
    devices = []
    for folder in root.glob("proc/driver/nvidia/gpus/*"):
        fields = dict(re.findall(r"(?m)^([^:\n]+):[ \t]*(.*\S)", peek(folder / "information")))
        minor, uuid = fields.get("Device Minor", ""), fields.get("GPU UUID", "?")
        devices.append(
            Device(
                fields.get("Model"),
                None if "?" in uuid else uuid,
                folder.name,
                minor=int(minor) if minor.isdigit() else None,
            )
        )
    return devices


def gpu_users(root: Path) -> list[str]:
    users = []
    for process in root.glob("proc/[0-9]*"):
        if any(target.startswith("/dev/nvidia") for target in _open_files(process)):
            name = peek(process / "comm")
            if name not in DAEMONS:
                users.append(f"process {process.name} ({name})")
    return users


def _open_files(process: Path) -> list[str]:
    targets = []
    # Processes end and files close while we look.
    with contextlib.suppress(OSError):
        for link in (process / "fd").iterdir():
            with contextlib.suppress(OSError):
                targets.append(os.readlink(link))
    return targets
