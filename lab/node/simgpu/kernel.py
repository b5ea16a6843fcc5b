"""What the kernel would show: PCI entries, loaded modules and device nodes."""

from __future__ import annotations

import os
import shutil
import stat
import subprocess
from pathlib import Path

from .machine import Card, Machine

PCI = Path("/sys/bus/pci/devices")
MODULES = Path("/sys/module")
PROC = Path("/proc/driver/nvidia")
# Minor numbers of null, zero, full, random and urandom: Slurm wants a different character device for each GPU.
HARMLESS_DEVICES = (3, 5, 7, 8, 9)


class LoadError(Exception):
    pass


def _write(folder: Path, **files: str) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    for name, text in files.items():
        (folder / name).write_text(text + "\n")


def _add_pci(address: str, device_id: str, pci_class: str) -> None:
    _write(PCI / address, **{"vendor": "0x10de", "device": f"0x{device_id}", "class": pci_class})


def _bind(cards: list[Card], driver: str) -> None:
    for card in cards:
        (PCI / card.address / "driver").symlink_to(f"../../drivers/{driver}")


def boot(machine: Machine) -> None:
    Path("/run/lab/osrelease").write_text(machine.kernel + "\n")
    (Path("/lib/modules") / machine.kernel).mkdir(parents=True, exist_ok=True)
    for card in machine.cards:
        _add_pci(card.address, card.model.device_id, "0x030200")
    if machine.nvswitch:
        _add_pci("0000:83:00.0", "22a3", "0x068000")
    blacklisted = any("blacklist nouveau" in conf.read_text() for conf in Path("/etc/modprobe.d").glob("*.conf"))
    if machine.nouveau != "absent" and not blacklisted:
        _write(MODULES / "nouveau", refcnt="0" if machine.nouveau == "idle" else "1")
        _bind(machine.cards, "nouveau")


def loaded_version() -> str | None:
    version = MODULES / "nvidia" / "version"
    return version.read_text().strip() if version.exists() else None


def driven_cards(machine: Machine) -> list[Card]:
    return [card for card in machine.cards if (PROC / "gpus" / card.address).exists()]


def _module_on_disk() -> tuple[str, str]:
    for name in ("nvidia", "nvidia-current", "nvidia-current-open"):
        info = subprocess.run(["/sbin/modinfo", name], capture_output=True, text=True, check=False, timeout=30)
        if info.returncode == 0:
            fields = {
                key: value.strip() for key, _, value in (line.partition(":") for line in info.stdout.splitlines())
            }
            return fields["version"], "proprietary" if fields["license"] == "NVIDIA" else "open"
    raise LoadError(f"FATAL: Module nvidia not found in directory /lib/modules/{os.uname().release}")


def load_nvidia(machine: Machine) -> None:
    if loaded_version():
        return
    version, flavour = _module_on_disk()
    if machine.rejects_module:
        raise LoadError("ERROR: could not insert 'nvidia': Key was rejected by service")
    branch = int(version.split(".")[0])
    cards = [card for card in machine.cards if branch in card.model.branches and flavour in card.model.kernel_modules]
    if not cards or (MODULES / "nouveau").exists():
        raise LoadError("ERROR: could not insert 'nvidia': No such device")
    kind = "Open Kernel Module for x86_64" if flavour == "open" else "x86_64 Kernel Module"
    _write(MODULES / "nvidia", version=version, refcnt="0")
    _write(PROC, version=f"NVRM version: NVIDIA UNIX {kind}  {version}  Release Build")
    _bind(cards, "nvidia")
    for card in cards:
        _write(
            PROC / "gpus" / card.address,
            information=f"Model: \t\t {card.model.name}\nGPU UUID: \t {card.uuid}\nBus Location: \t {card.address}\n"
            f"Device Minor: \t {card.minor}\nGPU Excluded:\t No",
        )


def unload(module: str) -> None:
    if not (MODULES / module).exists():
        return
    if (MODULES / module / "refcnt").read_text().strip() != "0":
        raise LoadError(f"FATAL: Module {module} is in use.")
    shutil.rmtree(MODULES / module)
    if module == "nvidia":
        shutil.rmtree(PROC)
    for link in (entry / "driver" for entry in PCI.iterdir()):
        if link.is_symlink() and link.readlink().name == module:
            link.unlink()


def create_device_nodes(machine: Machine) -> None:
    """The real module creates none: the first of NVIDIA's programs to run does."""
    for card in driven_cards(machine):
        node = Path(f"/dev/nvidia{card.minor}")
        if not node.exists():
            os.mknod(node, stat.S_IFCHR, os.makedev(1, HARMLESS_DEVICES[card.minor]))
            node.chmod(0o666)
