"""Takes an installed driver to one that answers, or finds that only a reboot will."""

from __future__ import annotations

import os
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

from ..._host import files, systemd
from ..._host.commands import run, wait_for
from ..._host.errors import FleetError
from ..._host.report import Report
from ..._host.versions import Version
from ..cuda import cuda_check
from ..gpu import fabric, fabric_state, facts, kernel
from ..gpu.kernel import Kernel
from . import dkms, loaded_modules, module_files, uvm
from .choice import Driver
from .driver_packages import PERSISTENCE

ROOT = Path("/")
FABRIC_SECONDS = 300


@dataclass(frozen=True)
class Goal:
    """What the plan has decided."""

    version: str
    kernel_module: str
    # Those for which DKMS must have built the module.
    kernels: Sequence[str] = ()
    fabric_modules: Sequence[str] = ()
    peermem: str = "never"
    services: Sequence[str] = ()
    # Those of them that this host has no hardware for.
    only_enabled: Sequence[str] = ()
    reload_systemd: bool = False
    on_builder: bool = False

    @property
    def driver(self) -> Driver:
        return Driver(Version.of(self.version), self.kernel_module)

    def modules(self, seen: Kernel) -> list[str]:
        """Asked again after the install, which may bring what peer memory needs."""
        release = (kernel.next_release(ROOT) if self.on_builder else None) or seen.release
        return [*self.fabric_modules, *module_files.peer_modules(ROOT, seen, release, self.peermem)]


def reboot_cause(seen: Kernel, driver: Driver, new_options: bool = False) -> str | None:
    if seen.loaded and seen.loaded != driver:
        return f"{seen.loaded} is loaded and {driver} is installed"
    if seen.loaded and (new_options or os.path.exists(module_files.OPTIONS_PENDING)):
        return "the module's options have changed"
    holds_a_gpu = any(gpu.kernel_driver == "nouveau" for gpu in seen.gpus)
    return "nouveau is in use" if seen.nouveau_busy and holds_a_gpu else None


def units(names: Iterable[str]) -> list[systemd.Service]:
    return [unit for unit in map(systemd.service, names) if unit.exists and not unit.masked]


def build(driver: Driver, release: str) -> bool:
    if driver in kernel.on_disk(ROOT, release):
        return False
    said = dkms.build(ROOT, driver, release)
    if driver not in kernel.on_disk(ROOT, release):
        raise FleetError(
            f"There is no module of driver {driver} for kernel {release}. DKMS said: {said}{dkms.build_errors(ROOT)}"
        )
    return True


def insert(module: str, driver: Driver) -> None:
    done = run("modprobe", module, timeout=300)
    if done.ok:
        return
    advice = ""
    if "Key was rejected" in done.said:
        advice = " Secure Boot rejects the module: enrol DKMS's key with mokutil, or turn Secure Boot off."
    elif module == module_files.PEERMEM:
        advice = " It works only if MOFED or DOCA was there when it was built: rebuild it with dkms."
    raise FleetError(f"{f'Driver {driver}' if module == 'nvidia' else module} does not load: {done.said}.{advice}")


def _load_at_boot(modules: Sequence[str]) -> bool:
    text = module_files.load_text(modules)
    if text == files.read(module_files.LOAD_FILE):
        return False
    if text:
        files.replace(module_files.LOAD_FILE, text.encode())
    else:
        os.unlink(module_files.LOAD_FILE)
    return True


def _insert_others(goal: Goal, modules: Sequence[str], report: Report) -> None:
    for module in (module for module in modules if not module_files.is_loaded(module)):
        try:
            insert(module, goal.driver)
            report.changed = True
        except FleetError as error:
            if module in goal.fabric_modules or goal.peermem == "always":
                raise
            report.warnings.append(f"{error} If it is not needed, set nvidia_driver_peermem to never.")


def _fabric_pending() -> str | None:
    report = facts.read().report
    return next((state for state in report.fabric_states if state == "In Progress"), None) if report else None


def await_fabric() -> None:
    wait_for(_fabric_pending, FABRIC_SECONDS, interval=5)


def _load_uvm(driver: Driver) -> bool:
    if uvm.is_ready():
        return False
    insert(uvm.MODULE, driver)
    uvm.create_devices()
    return True


def bring_up(goal: Goal, report: Report, fabric_manager_ran: bool = False) -> str | None:
    """Returns why a reboot is due, if one is. The plan tells whether it saw fabric manager running."""
    driver = goal.driver
    for release in goal.kernels:
        report.changed |= build(driver, release)
    if goal.reload_systemd:
        systemd.reload()
    services = units(goal.services)
    for unit in services:
        report.changed |= systemd.enable(unit)
    seen = kernel.read(ROOT)
    modules = goal.modules(seen)
    report.changed |= _load_at_boot(modules)
    report.changed |= uvm.set_up_boot()
    if goal.on_builder:
        return None
    if cause := reboot_cause(seen, driver):
        return cause
    if not seen.loaded:
        if seen.nouveau and not run("modprobe", "--remove", "nouveau").ok:
            return "nouveau is in use"
        insert("nvidia", driver)
        fabric_state.note_fresh_gpus()
        report.changed = True
    elif fabric_manager_ran and not fabric.manager_runs():
        fabric_state.note_stop()
    if fabric_state.reset_is_pending():
        return fabric_state.STOPPED
    report.changed |= _load_uvm(driver)
    _insert_others(goal, modules, report)
    for unit in (unit for unit in services if unit.name not in goal.only_enabled):
        report.changed |= systemd.keep_running(unit.name)
    if seen.fabric:
        await_fabric()
    found = facts.read()
    if not found.answers:
        raise FleetError(f"Driver {driver} is installed but does not work. {' '.join(found.problems)}")
    report.warnings += cuda_check.verify(found)
    uvm.require_devices()
    return None


def unload(report: Report) -> str | None:
    """For a driver whose packages are removed. Returns why a reboot is due, if one is."""
    if not module_files.is_loaded("nvidia"):
        return None
    for name in (fabric.IMEX_SERVICE, fabric.MANAGER_SERVICE, PERSISTENCE):
        run("systemctl", "stop", name, timeout=120)
    if loaded_modules.unload():
        return "the removed driver is still loaded"
    fabric_state.note_fresh_gpus()
    report.changed = True
    return None
