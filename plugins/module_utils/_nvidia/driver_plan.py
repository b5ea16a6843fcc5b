"""What the nvidia_driver role would do."""

from __future__ import annotations

import datetime
import os
from collections.abc import Callable
from dataclasses import dataclass

from .._host import files, systemd
from .._host.apt_plan import Apt
from .._host.commands import which
from .._host.errors import Refusal
from .._host.plan import Plan
from . import choice, driver_load, driver_packages, driver_source, hardware, table
from .choice import Driver, Need
from .driver_install import PERSISTENCE, Install
from .facts import Facts

BLACKLIST_FILE = "/etc/modprobe.d/gpufleet-nouveau.conf"
BLACKLIST = f"{files.MANAGED}\nblacklist nouveau\noptions nouveau modeset=0\n"

RunningWork = Callable[[], list[str]]


@dataclass(frozen=True)
class Request:
    version: object
    cuda_version: object
    kernel_module: str
    source: str
    repo_url: str
    repo_fingerprint: str
    persistence: bool
    allow_replace: bool
    allow_reboot: bool


def _device_ids(facts: Facts) -> list[int]:
    return [int(device.pci_id[5:], 16) for device in facts.own_devices if device.pci_id]


def need_of(request: Request, facts: Facts) -> Need:
    gpus = [hardware.by_device_id(device_id) for device_id in _device_ids(facts)]
    if not gpus:
        raise Refusal("This host has no NVIDIA GPU of its own on the PCI bus. Leave it out of the play.")
    return Need.stated(gpus, request.cuda_version, request.version, request.kernel_module, "nvidia_driver_")


def plan(request: Request, facts: Facts, apt: Apt, running_work: RunningWork) -> Plan:
    need = need_of(request, facts)
    result = Plan()
    if driver := _unpackaged_driver(facts, apt):
        _keep_unpackaged(result, need, driver)
    else:
        repository = driver_source.nvidia_repository(request.repo_url, request.repo_fingerprint, apt.system)
        source = driver_source.Source(repository if request.source == "nvidia" else None)
        lacks_persistence = request.persistence and not systemd.service(PERSISTENCE).exists
        driver = Install(apt, result, source, facts.kernel, lacks_persistence).settle(need)
        _guard_loaded_driver(result, request, facts, driver, running_work)
        _blacklist_nouveau(result, facts)
        if result.packages or driver not in facts.kernel.on_disk:
            result.add_step("load", f"build driver {driver} and prove that it answers")
    _bring_up(result, request, facts, driver, running_work)
    if request.allow_reboot:
        result.steps.append("may_reboot")
    result.warnings += choice.warnings(need, driver, datetime.date.today())
    if not facts.answers and set(_device_ids(facts)) & set(table.NVLINK5_DEVICES):
        result.warnings.append(
            "An HGX B200 or B300 also needs fabric manager and nvlsm, which this role does not set up."
        )
    return result


def _unpackaged_driver(facts: Facts, apt: Apt) -> Driver | None:
    """One from NVIDIA's .run installer, or from packages that we do not know."""
    seen = facts.kernel
    from_installer = which("nvidia-uninstall")
    if from_installer and not seen.on_disk:
        raise Refusal(
            f"NVIDIA's .run installer was used here, and left no module for kernel {seen.release}. "
            "Run it again, or remove its driver with nvidia-uninstall."
        )
    if from_installer or (seen.on_disk and not driver_packages.installed_drivers(apt.installed)):
        return seen.loaded if seen.loaded in seen.on_disk else seen.on_disk[-1]
    return None


def _keep_unpackaged(result: Plan, need: Need, driver: Driver) -> None:
    if causes := choice.objections(need, driver):
        raise Refusal(
            f"Driver {driver} will not do: {'; '.join(causes)}. It is not from DKMS packages, and packages are never "
            "laid over such a driver. Remove it first (with nvidia-uninstall, if it came from a .run file)."
        )
    result.warnings.append(f"Driver {driver} is not from DKMS packages. It is checked and kept, but not pinned.")


def _guard_loaded_driver(
    result: Plan, request: Request, facts: Facts, driver: Driver, running_work: RunningWork
) -> None:
    loaded = facts.kernel.loaded
    if not loaded or loaded == driver or not any(map(driver_packages.KERNEL_PACKAGE.match, result.packages)):
        return
    if not request.allow_replace:
        raise Refusal(
            f"Driver {loaded} is loaded, and the request needs {driver} in its place. The GPUs would stop until a "
            "reboot. To go ahead set nvidia_driver_allow_replace, and nvidia_driver_allow_reboot for the reboot."
        )
    if work := running_work():
        raise Refusal(f"Driver {loaded} cannot be replaced under {', '.join(work)}. Drain the host and run again.")
    result.add_step("replace", f"replace the loaded driver {loaded}; a Slurm node stays drained until {driver} answers")


def _blacklist_nouveau(result: Plan, facts: Facts) -> None:
    result.want_file(BLACKLIST_FILE, files.read(BLACKLIST_FILE), BLACKLIST)
    image = f"/boot/initrd.img-{facts.kernel.release}"
    if which("update-initramfs") and os.path.exists(image):
        # By age too, so that a run that was killed in between is finished.
        outdated = BLACKLIST_FILE in result.files or os.path.getmtime(image) < os.path.getmtime(BLACKLIST_FILE)
        if outdated or "replace" in result.steps:
            result.add_step("initramfs", "rebuild the initramfs")


def _bring_up(result: Plan, request: Request, facts: Facts, driver: Driver, running_work: RunningWork) -> None:
    if cause := driver_load.reboot_cause(facts.kernel, driver):
        work = running_work() if request.allow_reboot else []
        if request.allow_reboot and not work:
            result.add_step("load", f"reboot, because {cause}")
        else:
            advice = f"It waits for {', '.join(work)}." if work else "Reboot, or set nvidia_driver_allow_reboot."
            result.warnings.append(f"A reboot is due: {cause}. {advice}")
        return
    if not facts.kernel.loaded and "load" not in result.steps:
        result.add_step("load", f"load driver {driver} and prove that it answers")
    for unit in driver_load.services(facts.kernel, request.persistence):
        if not unit.runs_and_returns:
            result.add_step("load", f"start and enable {unit.name}")
    if "load" not in result.steps and not facts.answers:
        raise Refusal(f"Driver {driver} is loaded but does not work. {' '.join(facts.problems)}")
