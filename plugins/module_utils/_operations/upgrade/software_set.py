"""One side of an upgrade: the packages, files and modules that the host has before it, or after."""

from __future__ import annotations

import time
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ..._host import system, systemd
from ..._host.errors import FleetError
from ..._host.host import Host
from ..._host.plan import Plan
from ..._nvidia.driver import add_ons, dkms, driver_load, module_files
from ..._nvidia.driver.choice import Driver
from ..._nvidia.driver.driver_load import Goal
from ..._packages.dnf import versionlock
from ..._packages.store import Store

STORE = Path("/var/cache/gpufleet/upgrade")


@dataclass(frozen=True)
class SoftwareSet:
    # The fields of a Goal, whose kernels are all that need the module.
    load: dict[str, Any]
    toolkit: str
    # Versions by name, and texts by path. None is absent.
    packages: dict[str, str | None]
    texts: dict[str, str | None]
    # Our blocks of dnf's version locks, by label.
    locks: dict[str, str]
    # The folder of the default CUDA, where that is to be set.
    cuda: str | None = None

    @property
    def goal(self) -> Goal:
        return Goal(**self.load)

    @property
    def driver(self) -> Driver:
        return self.goal.driver

    @property
    def title(self) -> str:
        return f"driver {self.driver}" + f" and container toolkit {self.toolkit}" * bool(self.toolkit)

    @property
    def downloads(self) -> list[tuple[str, str]]:
        return [(name, version) for name, version in self.packages.items() if version]


def store(host: Host) -> Store:
    return Store(host, system.read(host), host.path(STORE))


def _write_files(host: Host, side: SoftwareSet) -> None:
    for path, text in side.texts.items():
        if text is None:
            host.remove(path)
        elif text != host.read(path):
            host.replace(path, text.encode())
    for label, block in side.locks.items():
        locks = host.read(versionlock.path(host)) or ""
        if versionlock.block_of(locks, label) != block:
            host.replace(versionlock.path(host), versionlock.with_block(locks, label, block).encode())


def install(host: Host, side: SoftwareSet) -> None:
    """From the downloaded files alone."""
    started = time.time()
    _write_files(host, side)
    try:
        store(host).bring_to(side.packages)
    except FleetError as error:
        raise FleetError(f"{error}{dkms.build_errors(host, since=started)}") from error
    if side.cuda:
        host.run("update-alternatives", "--set", "cuda", side.cuda).checked()
    systemd.reload(host)


def build(host: Host, side: SoftwareSet, add_on_sources: Sequence[str]) -> None:
    """All that the next boot loads, too."""
    releases, plan = list(dict.fromkeys([*side.goal.kernels, host.kernel_release])), Plan()
    for release in releases:
        driver_load.build(host, side.driver, release)
    add_ons.rebuild(host, add_on_sources, releases)
    for release in releases:
        module_files.rebuild_initramfs(host, plan, release, driver_changes=True)
    if isinstance(command := plan.values.get("initramfs"), list):
        host.run(*command, timeout=1800).checked()
