"""Takes an installed driver to one that answers, or finds that only a reboot will."""

from __future__ import annotations

import re
from dataclasses import dataclass
from pathlib import Path

from .._host import dpkg, files, system, systemd
from .._host.commands import run, wait_for
from .._host.errors import FleetError
from . import driver_packages, facts, kernel
from .choice import Driver
from .driver_install import PERSISTENCE
from .kernel import Kernel

ROOT = Path("/")
FABRIC_SECONDS = 300


@dataclass(frozen=True)
class Outcome:
    changed: bool
    driver: Driver
    reboot_cause: str | None = None


def reboot_cause(seen: Kernel, driver: Driver) -> str | None:
    if seen.loaded and seen.loaded != driver:
        return f"{seen.loaded} is loaded and {driver} is installed"
    holds_a_gpu = any(gpu.kernel_driver == "nouveau" for gpu in seen.gpus)
    return "nouveau is in use" if seen.nouveau_busy and holds_a_gpu else None


def services(seen: Kernel, persistence: bool) -> list[systemd.Service]:
    # Fabric manager fails on a host with no switch.
    wanted = {PERSISTENCE: persistence, "nvidia-fabricmanager": seen.nvswitch}
    units = (systemd.service(name) for name in wanted if wanted[name])
    return [unit for unit in units if unit.exists and not unit.masked]


def _build_errors() -> str:
    logs = sorted(Path("/var/lib/dkms").glob("nvidia*/*/build/make.log"), key=lambda log: log.stat().st_mtime)
    if not logs:
        return ""
    telling = re.findall(r"(?mi)^.*\berror\b.*", files.peek(logs[-1]))[:8]
    return "\n".join([f"\nFrom {logs[-1]}:", *telling])


def _usable(seen: Kernel) -> list[Driver]:
    """The modules on disk that belong to the installed packages, if there are packages."""
    packaged = driver_packages.installed_drivers(dpkg.installed(system.read().architecture))
    return [driver for driver in seen.on_disk if driver in packaged or not packaged]


def _build(release: str) -> Kernel:
    built = run("dkms", "autoinstall", "-k", release, timeout=3600)
    seen = kernel.read(ROOT)
    if not _usable(seen):
        raise FleetError(f"There is no NVIDIA module for kernel {release}. DKMS said: {built.said}{_build_errors()}")
    return seen


def _insert(driver: Driver) -> None:
    done = run("modprobe", "nvidia", timeout=300)
    if not done.ok:
        secure_boot = " Secure Boot rejects the module: enrol DKMS's key with mokutil, or turn Secure Boot off."
        raise FleetError(
            f"Driver {driver} does not load: {done.said}.{secure_boot if 'Key was rejected' in done.said else ''}"
        )


def _fabric_pending() -> str | None:
    report = facts.read().report
    return next((state for state in report.fabric_states if state == "In Progress"), None) if report else None


def bring_up(persistence: bool) -> Outcome:
    before = seen = kernel.read(ROOT)
    if not _usable(seen):
        seen = _build(seen.release)
    usable = _usable(seen)
    driver = seen.loaded if seen.loaded in usable else usable[-1]
    if cause := reboot_cause(seen, driver):
        return Outcome(seen != before, driver, cause)
    if not seen.loaded:
        if seen.nouveau and not run("modprobe", "--remove", "nouveau").ok:
            return Outcome(seen != before, driver, "nouveau is in use")
        _insert(driver)
    started = [systemd.keep_running(unit.name) for unit in services(seen, persistence)]
    wait_for(_fabric_pending, FABRIC_SECONDS, interval=5)
    found = facts.read()
    if not found.answers:
        raise FleetError(f"Driver {driver} is installed but does not work. {' '.join(found.problems)}")
    return Outcome(any(started) or found.kernel != before, driver)
