"""What a host has installed around its driver. Each reader gives fields of the row."""

from __future__ import annotations

import os
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from .._docker import daemon
from .._host import system
from .._host.commands import run
from .._host.files import peek
from .._host.versions import Version, natural
from .._nvidia.driver import driver_install, driver_load
from .._nvidia.gpu import kernel
from .._nvidia.gpu.facts import Facts
from .._nvidia.toolkit import toolkit_plan
from .._packages import package_manager
from .._packages.apt import apt_plan
from .._packages.dnf import versionlock
from .._packages.packages import Installed

APT_PIN = apt_plan.pin_file(driver_install.LABEL).lstrip("/")


def _installed() -> Mapping[str, Installed]:
    try:
        return package_manager.installed(system.read())
    except system.Unsupported:
        return {}


def driver_pin(root: Path, installed: Mapping[str, Installed], driver: str | None) -> str | None:
    """Ours, or else a hold that the site put on the driver's packages."""
    locks = versionlock.block_of(peek(root / versionlock.path().lstrip("/")) + "\n", driver_install.LABEL)
    pinned = re.findall(
        r"(?m)(?:^Pin: version (?:[0-9]+:)?|-[0-9]+:)([0-9]{3,}(?:\.[0-9]+)+)", f"{peek(root / APT_PIN)}\n{locks}"
    )
    held = [str(package.upstream) for name, package in installed.items() if package.held and "nvidia" in name]
    return max(pinned, key=pinned.count) if pinned else driver if driver in held else None


def packages(root: Path, found: Facts) -> dict[str, Any]:
    installed = _installed()
    package = installed.get(toolkit_plan.PACKAGES[0])
    toolkit = package.upstream if package else Version.find(run("nvidia-ctk", "--version").out)
    folders = [
        re.fullmatch(r"cuda-([0-9]+\.[0-9]+)", nvcc.parts[-3]) for nvcc in root.glob("usr/local/cuda-*/bin/nvcc")
    ]
    return {
        "toolkit": toolkit and str(toolkit),
        "driver_pin": driver_pin(root, installed, found.installed),
        "cuda_toolkits": sorted((folder[1] for folder in folders if folder), key=natural),
    }


def default_runtime() -> dict[str, Any]:
    return {"default_runtime": daemon.live().default_runtime} if daemon.find().pid else {}


def pending_reboot(root: Path, found: Facts) -> str | None:
    seen, following = found.kernel, kernel.next_release(root)
    driver = seen.loaded if seen.loaded in seen.on_disk else next(reversed(seen.on_disk), seen.loaded)
    if driver and (cause := driver_load.reboot_cause(seen, driver)):
        return cause
    if following and natural(following) > natural(seen.release):
        return f"kernel {following} is installed"
    return "the package manager asks for it" if os.path.exists(root / "run/reboot-required") else None
