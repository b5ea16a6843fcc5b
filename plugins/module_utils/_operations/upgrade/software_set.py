"""The packages, files and modules that a host has before an upgrade, or after it."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ..._host import system, systemd
from ..._host.host import Host
from ..._host.plan import Plan, Step, Transaction
from ..._host.report import Report
from ..._node import executor
from ..._node.nvidia_container_toolkit import EnableDocker, RestartDocker, SetRuntime
from ..._nvidia.cuda.cuda_plan import SetDefaultCuda
from ..._nvidia.driver import add_ons, driver_load, module_files
from ..._nvidia.driver.choice import Driver
from ..._nvidia.driver.driver_load import Goal
from ..._packages.store import Store

STORE = Path("/var/cache/gpufleet/upgrade")
# By the names that an upgrade's record has for them.
DOCKER_STEPS: Mapping[str, type[Step]] = {"enable": EnableDocker, "runtime": SetRuntime, "restart": RestartDocker}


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
        return f"driver {self.driver} and container toolkit {self.toolkit}" if self.toolkit else f"driver {self.driver}"

    @property
    def downloads(self) -> list[tuple[str, str]]:
        return [(name, version) for name, version in self.packages.items() if version]


def store(host: Host) -> Store:
    return Store(host, system.read(host), host.path(STORE))


def install(host: Host, software: SoftwareSet) -> None:
    """From the downloaded files alone."""
    removed = [name for name, version in software.packages.items() if not version]
    plan = Plan(
        files={path: text for path, text in software.texts.items() if text is not None},
        removed_files=[path for path, text in software.texts.items() if text is None],
        locks=software.locks,
        packages=Transaction(dict(software.downloads), removed),
        steps=[SetDefaultCuda(software.cuda)] if software.cuda else [],
    )
    executor.apply(host, plan, Report(), install=lambda _host, _transaction: store(host).bring_to(software.packages))
    systemd.reload(host)


def build(host: Host, software: SoftwareSet, add_on_sources: Sequence[str]) -> None:
    """All that the next boot loads, too."""
    releases, plan = list(dict.fromkeys([*software.goal.kernels, host.kernel_release])), Plan()
    for release in releases:
        driver_load.build(host, software.driver, release)
    add_ons.rebuild(host, add_on_sources, releases)
    for release in releases:
        module_files.rebuild_initramfs(host, plan, release, driver_changes=True)
    executor.apply(host, plan, Report())
