"""One side of an upgrade: the packages, files and modules that the host has before it, or after."""

from __future__ import annotations

import os
import time
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ..._host import files, system, systemd
from ..._host.commands import run
from ..._host.errors import FleetError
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


def store() -> Store:
    return Store(system.read(), STORE)


def _write_files(side: SoftwareSet) -> None:
    for path, text in side.texts.items():
        if text is None:
            Path(path).unlink(missing_ok=True)
        elif text != files.read(path):
            files.replace(path, text.encode())
    for label, block in side.locks.items():
        locks = files.read(versionlock.path()) or ""
        if versionlock.block_of(locks, label) != block:
            files.replace(versionlock.path(), versionlock.with_block(locks, label, block).encode())


def install(side: SoftwareSet) -> None:
    """From the downloaded files alone."""
    started = time.time()
    _write_files(side)
    try:
        store().bring_to(side.packages)
    except FleetError as error:
        raise FleetError(f"{error}{dkms.build_errors(Path('/'), since=started)}") from error
    if side.cuda:
        run("update-alternatives", "--set", "cuda", side.cuda).checked()
    systemd.reload()


def build(side: SoftwareSet, add_on_sources: Sequence[str]) -> None:
    """All that the next boot loads, too."""
    releases, plan = list(dict.fromkeys([*side.goal.kernels, os.uname().release])), Plan()
    for release in releases:
        driver_load.build(side.driver, release)
    add_ons.rebuild(add_on_sources, releases)
    for release in releases:
        module_files.rebuild_initramfs(plan, release, driver_changes=True)
    if isinstance(command := plan.values.get("initramfs"), list):
        run(*command, timeout=1800).checked()
