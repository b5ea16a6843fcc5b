"""What the nvidia_driver role would do to have no driver."""

from __future__ import annotations

from ..._host.errors import Refusal
from ..._host.plan import Transaction
from ..._packages.dnf import dnf_plan
from ..._packages.packages import Packages
from ..cuda import cuda_plan
from ..gpu.facts import Facts
from . import compiler, driver_install, driver_plan, driver_set, kernel_packages, module_files, preinstalled_driver, uvm
from .driver_load import DriverPlan
from .driver_request import DriverRequest, RunningWork

LABELS = (driver_install.LABEL, driver_install.FABRIC_LABEL, kernel_packages.LABEL, cuda_plan.LABEL)
FILES = (
    module_files.BLACKLIST_FILE,
    module_files.OPTIONS_FILE,
    module_files.LOAD_FILE,
    driver_plan.PERSISTENCE_FILE,
    cuda_plan.PROFILE,
)


def plan(request: DriverRequest, facts: Facts, packages: Packages, running_work: RunningWork) -> DriverPlan:
    result = DriverPlan()
    if origin := preinstalled_driver.origin(facts, packages):
        raise Refusal(f"This role removes only a driver from DKMS packages. {origin}")
    names = [name for name in packages.installed if driver_install.is_ours(packages, name)]
    if names and facts.kernel.loaded:
        driver_plan.guard_replacement(result, request, facts, "it removed.", running_work)
    for label in LABELS:
        packages.hold(result, label, [])
    streams = {driver_set.MODULE: ""} if dnf_plan.enabled_stream(packages.host, driver_set.MODULE) else {}
    packages.install(result, Transaction(remove=names, streams=streams), ours=names.__contains__)
    for path in FILES:
        result.want_file(packages.host, path, None)
    uvm.plan_removal(packages.host, result)
    compiler.remove(packages.host, result)
    module_files.rebuild_initramfs(packages.host, result, facts.kernel.release, driver_changes=bool(names))
    if facts.kernel.loaded and names:
        result.add_load("unload the driver")
    elif facts.kernel.loaded:
        driver_plan.await_reboot(result, request, "the removed driver is still loaded", running_work)
    result.may_reboot = request.allow_reboot
    return result
