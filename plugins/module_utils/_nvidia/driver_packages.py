"""Which Debian packages make up a driver. NVIDIA's repository and Debian's name them differently."""

from __future__ import annotations

import fnmatch
import re
from collections.abc import Iterable, Mapping, Sequence

from .._host.apt_index import Offer
from .._host.dpkg import Installed
from .._host.errors import Refusal
from .._host.versions import Version
from . import table
from .choice import Driver

# With the driver's version beside them, these leave CUDA and the container toolkit alone.
PATTERNS = ("*nvidia*", "cuda-drivers*", "libcuda*", "libnv*", "libxnvctrl*")
KERNEL_PACKAGE = re.compile(r"nvidia-(?P<tesla>tesla-[0-9]+-)?(?:open-)?kernel-(?:open-)?dkms")
SMI = re.compile(r"nvidia-driver-cuda|nvidia-(tesla-[0-9]+-)?smi")
LIBCUDA = re.compile(r"libcuda1|libnvidia-tesla-[0-9]+-cuda1")
NVML = re.compile(r"libnvidia-ml1")
FABRIC_MANAGER = re.compile(r"nvidia-fabricmanager(-[0-9]+)?")
# Debian builds these from other sources, so they may lag behind the driver.
OWN_VERSION = re.compile(r"nvidia-(persistenced|modprobe|settings|xconfig)|libxnvctrl.*")


def is_pinned_name(name: str) -> bool:
    return any(fnmatch.fnmatchcase(name, pattern) for pattern in PATTERNS)


def is_driver_package(name: str, version: str) -> bool:
    upstream = Version.find(version)
    like_a_driver = upstream is not None and 300 <= upstream.major <= 9999 and len(upstream.parts) > 1
    return like_a_driver and is_pinned_name(name)


def driver_of(name: str, version: str) -> Driver | None:
    """The driver that a kernel module package holds."""
    upstream = Version.find(version)
    if not upstream or not KERNEL_PACKAGE.fullmatch(name):
        return None
    return Driver(upstream, table.OPEN if "open" in name else table.PROPRIETARY)


def installed_drivers(installed: Mapping[str, Installed]) -> list[Driver]:
    return sorted(driver for name, package in installed.items() if (driver := driver_of(name, package.version)))


def has(installed: Mapping[str, Installed], kind: re.Pattern[str], version: Version) -> bool:
    return any(kind.fullmatch(name) and package.upstream == version for name, package in installed.items())


def is_whole(installed: Mapping[str, Installed], driver: Driver) -> bool:
    """The module and what talks to it are at one version, and no install stopped half way."""
    present = [kind for kind in (NVML, FABRIC_MANAGER) if any(kind.fullmatch(name) for name in installed)]
    return (
        driver in installed_drivers(installed)
        and all(has(installed, kind, driver.version) for kind in (SMI, LIBCUDA, *present))
        and all(package.configured for name, package in installed.items() if is_driver_package(name, package.version))
    )


def at_version(offers: Iterable[Offer], version: Version) -> dict[str, str]:
    """Each name's newest revision of one upstream version. Offers come newest first."""
    found: dict[str, str] = {}
    for offer in offers:
        if Version.find(offer.version) == version:
            found.setdefault(offer.name, offer.version)
    return found


def fabric_manager(available: Mapping[str, str], driver: Driver) -> str:
    # From 580 the name has no branch, and the old name is only virtual.
    for name in available:
        if FABRIC_MANAGER.fullmatch(name):
            return name
    raise Refusal(
        f"This host needs fabric manager at exactly {driver.version}, which the repository lacks. "
        "Choose another nvidia_driver_version; Debian's own repository has none at all."
    )


def _core(available: Mapping[str, str], driver: Driver) -> list[str]:
    module = min(
        (name for name, version in available.items() if driver_of(name, version) == driver), key=len, default=""
    )
    tesla = found["tesla"] if (found := KERNEL_PACKAGE.fullmatch(module)) else None
    if tesla:
        user_space = [f"nvidia-{tesla}smi", f"libnvidia-{tesla}cuda1", f"libnvidia-{tesla}cfg1"]
    else:
        user_space = ["nvidia-driver-cuda" if "nvidia-driver-cuda" in available else "nvidia-smi", "libcuda1"]
        user_space += ["libnvidia-cfg1"] if "libnvidia-cfg1" in available else []
    if missing := [name or "the kernel module" for name in (module, *user_space) if name not in available]:
        raise Refusal(f"The repository lacks {', '.join(missing)} for driver {driver}. Choose another version.")
    return [module, *user_space]


def transaction(installed: Mapping[str, Installed], offers: Sequence[Offer], driver: Driver, fabric: bool) -> list[str]:
    """Arguments for one `apt-get install` that leaves every driver package at one version. `name-` removes."""
    available = at_version(offers, driver.version)
    wanted = _core(available, driver)
    if fabric or any(FABRIC_MANAGER.fullmatch(name) for name in installed):
        wanted.append(fabric_manager(available, driver))
    switching = all(former.kernel_module != driver.kernel_module for former in installed_drivers(installed))
    # It would bring the other kernel module back.
    other_metapackage = "cuda-drivers" if driver.kernel_module == table.OPEN else "nvidia-open"
    unwanted = []
    for name, package in installed.items():
        if name in wanted or not is_driver_package(name, package.version):
            continue
        rival = (
            KERNEL_PACKAGE.fullmatch(name) or SMI.fullmatch(name) or (switching and name.startswith(other_metapackage))
        )
        if name in available and not rival:
            wanted.append(name)
        elif rival or (package.upstream != driver.version and not OWN_VERSION.fullmatch(name)):
            unwanted.append(name)
    return [*(f"{name}={available[name]}" for name in wanted), *(f"{name}-" for name in unwanted)]


def strays(installs: Mapping[str, str], driver: Driver) -> list[str]:
    """Those of apt's choices that would break the set."""
    return [
        f"{name} {version}"
        for name, version in installs.items()
        if is_driver_package(name, version)
        and not OWN_VERSION.fullmatch(name)
        and Version.find(version) != driver.version
    ]
