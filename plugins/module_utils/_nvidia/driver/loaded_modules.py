"""The driver's modules in the kernel, with all that rest on them, and taking them out."""

from __future__ import annotations

from pathlib import Path

from ..._host.commands import run, wait_for
from ..._host.files import peek

ROOT = Path("/")
OWN = ("nvidia", "nvidia_uvm", "nvidia_modeset", "nvidia_drm", "nvidia_peermem", "nvidia_vgpu_vfio")
# These may reach the driver's symbols at run time, and then are not among its holders.
ADD_ONS = ("nvidia_fs", "gdrdrv", "efa_nv_peermem", "nv_peer_mem")
UNLOAD_SECONDS, RELEASE_SECONDS = 60, 10


def _holders(root: Path, module: str) -> list[str]:
    return sorted(holder.name for holder in root.glob(f"sys/module/{module}/holders/*"))


def stack(root: Path = ROOT) -> list[str]:
    """Each comes before those that it uses, and nvidia last."""

    def above(module: str) -> list[str]:
        return [*(each for holder in _holders(root, module) for each in above(holder)), module]

    loaded = [name for name in (*ADD_ONS, "nvidia") if (root / "sys/module" / name).exists()]
    return list(dict.fromkeys(each for name in loaded for each in above(name)))


def stuck(root: Path = ROOT) -> str | None:
    going = [name for name in stack(root) if peek(root / "sys/module" / name / "initstate") == "going"]
    return f"{going[0]} is stuck unloading" if going else None


def in_use(root: Path = ROOT) -> list[str]:
    """Those with more users than the modules that rest on them."""
    counts = {name: peek(root / "sys/module" / name / "refcnt") for name in stack(root)}
    return [name for name, count in counts.items() if count.isdigit() and int(count) > len(_holders(root, name))]


def _remove_all() -> str | None:
    for module in stack():
        if cause := stuck():
            return cause
        # Not modprobe, since the module's file may be gone. Never by force, which has frozen hosts.
        done = run("rmmod", module, timeout=UNLOAD_SECONDS)
        if not done.ok:
            return stuck() or f"{module} does not unload ({done.said})"
    return None


def unload() -> str | None:
    """Returns why only a reboot will do, if so. A program that was just passing gets time to let go."""
    return _remove_all() and (stuck() or wait_for(_remove_all, RELEASE_SECONDS, interval=2))
