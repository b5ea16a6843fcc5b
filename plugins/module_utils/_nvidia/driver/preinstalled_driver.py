"""A driver that came with the image, and not as DKMS packages that we could change. It is checked and held."""

from __future__ import annotations

from ..._host.errors import Refusal
from ..._host.plan import Plan
from ..._packages.packages import Packages
from ..gpu.facts import Facts
from . import choice, dkms, driver_install, driver_packages
from .choice import Driver, DriverRequirements


def origin(facts: Facts, packages: Packages) -> str | None:
    """Where such a driver is from, and how to remove it."""
    # First, since these images also ran the .run installer once.
    if dkms.has_archive(packages.host):
        return "This image installs its module at each boot, so build or name another image."
    if packages.host.which("nvidia-uninstall"):
        return "It is from NVIDIA's .run installer: remove it first, with nvidia-uninstall."
    if facts.kernel.on_disk and not driver_packages.installed_drivers(packages.installed):
        return "It is not from DKMS packages: remove it first."
    return None


def is_packaged(packages: Packages) -> bool:
    """An image that installs its module at each boot may still have the driver's packages, which can be changed."""
    return dkms.has_archive(packages.host) and bool(driver_packages.installed_drivers(packages.installed))


def find(facts: Facts, packages: Packages, requirements: DriverRequirements) -> Driver | None:
    seen = facts.kernel
    if not origin(facts, packages):
        return None
    if seen.on_disk:
        return seen.loaded if seen.loaded in seen.on_disk else seen.on_disk[-1]
    if dkms.has_archive(packages.host) and (packaged := driver_packages.installed_drivers(packages.installed)):
        # It has both modules, and chooses by the card.
        either = [Driver(packaged[-1].version, module) for module in choice.KERNEL_MODULES]
        return choice.best(requirements, either) or packaged[-1]
    raise Refusal(f"The driver here has no module for kernel {seen.release}. {origin(facts, packages)}")


def keep(plan: Plan, packages: Packages, facts: Facts, requirements: DriverRequirements, driver: Driver) -> None:
    if causes := choice.objections(requirements, driver):
        raise Refusal(
            f"Driver {driver} will not do: {'; '.join(causes)}. Packages are never laid over such a driver. "
            f"{origin(facts, packages)}"
        )
    if not driver_install.pin_installed(plan, packages, driver):
        plan.warnings.append(f"Driver {driver} is not from packages. It is checked and kept, but not pinned.")
