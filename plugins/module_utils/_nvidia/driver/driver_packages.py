"""Which packages make up a driver. Debian, Ubuntu and rpm name them differently, and each renames between branches."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass

from ..._host.plan import Transaction
from ..._host.versions import Version
from ..._packages.packages import Candidate, Installed, matches
from .. import table
from ..gpu import fabric
from .choice import Driver

# With the driver's version beside them, these leave CUDA and the container toolkit alone.
PATTERNS = ("*nvidia*", "cuda-drivers*", "libcuda*", "libnv*", "libxnvctrl*")
MODULE = re.compile(
    r"nvidia-(?P<tesla>tesla-[0-9]+-)?(?:open-)?kernel-(?:open-)?dkms"
    r"|(?P<ubuntu>nvidia-dkms)(?P<suffix>-(?P<branch>[0-9]+)(?:-server)?)?(?:-open)?"
    r"|(?P<rpm>kmod)-nvidia-(?:open|latest)-dkms"
)
# Ubuntu's signed modules, for one kernel or for a flavour of kernels. Their versions are the kernel's.
PREBUILT = re.compile(r"linux-modules-nvidia-(?P<series>[0-9]+(?:-server)?)(?P<open>-open)?-.+")
PREBUILT_PARTS = re.compile(r"linux-(?:(?:modules|objects)-nvidia-[0-9]+|signatures-nvidia)-.+")
NVML = re.compile(r"libnvidia-ml1?|nvidia-driver-NVML")
PERSISTENCE = "nvidia-persistenced"
# Debian builds these from other sources, so they may lag behind the driver.
OWN_VERSION = re.compile(r"nvidia-(persistenced|modprobe|settings|xconfig)|libxnvctrl.*")
# On Ubuntu each of these exists once for each kernel module.
BOUND_TO_MODULE = re.compile(r"nvidia-(driver|headless|headless-no-dkms|kernel-source)(-open)?")


def is_driver_package(name: str, version: str) -> bool:
    upstream = Version.find(version)
    # From 2000 on it is a year.
    like_a_driver = upstream is not None and 300 <= upstream.major < 2000 and len(upstream.parts) > 1
    return like_a_driver and matches(name, PATTERNS)


def goes_with_driver(name: str, version: str) -> bool:
    """Also NVIDIA's packages that have versions of their own."""
    return name in fabric.UNALIGNED or bool(PREBUILT_PARTS.fullmatch(name)) or is_driver_package(name, version)


def is_ubuntus_own(version: str) -> bool:
    """NVIDIA's repository has the same names, with revisions such as 0ubuntu1 and 1ubuntu1."""
    return bool(re.search(r"-(?!0ubuntu1$)0ubuntu", version))


def has_dkms_package(installed: Mapping[str, Installed]) -> bool:
    return any(driver_of(name, package.version) for name, package in installed.items())


def with_prebuilt(installed: Mapping[str, Installed]) -> dict[str, Installed]:
    """The installed packages, and for each prebuilt module the DKMS package that it replaces."""
    found = dict(installed)
    if has_dkms_package(installed):
        return found
    for name, package in installed.items():
        if (module := PREBUILT.fullmatch(name)) and (common := found.get(f"nvidia-kernel-common-{module['series']}")):
            dkms = f"nvidia-dkms-{module['series']}{module['open'] or ''}"
            found[dkms] = Installed(common.version, package.configured and found.get(dkms, common).configured)
    return found


def driver_of(name: str, version: str) -> Driver | None:
    """The driver that a kernel module package holds."""
    upstream, module = Version.find(version), MODULE.fullmatch(name)
    # Ubuntu turns a dead branch's package into a stub with the next branch's version.
    if not upstream or not module or module["branch"] not in (None, str(upstream.major)):
        return None
    return Driver(upstream, table.OPEN if "open" in name else table.PROPRIETARY)


def installed_drivers(installed: Mapping[str, Installed]) -> list[Driver]:
    packages = with_prebuilt(installed)
    return sorted(driver for name, package in packages.items() if (driver := driver_of(name, package.version)))


def by_version(candidates: Iterable[Candidate]) -> dict[Version, dict[str, Candidate]]:
    """Each name's newest revision of each upstream version. Candidates come newest first."""
    found: dict[Version, dict[str, Candidate]] = {}
    for candidate in candidates:
        if upstream := Version.find(candidate.version):
            found.setdefault(upstream, {}).setdefault(candidate.name, candidate)
    return found


@dataclass(frozen=True)
class UserSpace:
    """What goes with one kernel module package."""

    # nvidia-smi and libcuda: of each group, the first name that exists.
    needed: tuple[tuple[str, ...], ...]
    # Taken where they exist.
    usual: tuple[str, ...]
    persistence: tuple[str, ...] = (PERSISTENCE,)

    @staticmethod
    def of(module: str, version: str, driver: Driver) -> UserSpace:
        style = MODULE.fullmatch(module)
        if style and style["rpm"]:
            usual: tuple[str, ...] = ("nvidia-driver-cuda-libs", "nvidia-driver-NVML")
            # Before 560 nothing depends on nvidia-modprobe, which makes the device nodes for users' programs.
            if driver.version.major < 560:
                usual += ("nvidia-driver", "nvidia-modprobe")
            return UserSpace((("nvidia-driver-cuda",),), usual)
        if style and style["ubuntu"]:
            suffix = style["suffix"] or ""
            needed: tuple[tuple[str, ...], ...] = ((f"libnvidia-compute{suffix}",),)
            # From 580 NVIDIA's libnvidia-compute brings nvidia-smi, and from 590 its names have no branch.
            if suffix and (driver.version.major < 580 or "server" in suffix or is_ubuntus_own(version)):
                needed += ((f"nvidia-utils{suffix}",),)
            stems = ("nvidia-utils", "nvidia-compute-utils", "libnvidia-cfg1", "libnvidia-decode", "libnvidia-encode")
            utils = f"nvidia-compute-utils{suffix}"
            persistence = (utils,) if "server" in suffix else (PERSISTENCE, utils)
            return UserSpace(needed, tuple(stem + suffix for stem in stems), persistence)
        if style and (tesla := style["tesla"]):
            return UserSpace(((f"nvidia-{tesla}smi",), (f"libnvidia-{tesla}cuda1",)), (f"libnvidia-{tesla}cfg1",))
        return UserSpace((("nvidia-driver-cuda", "nvidia-smi"), ("libcuda1",)), ("libnvidia-cfg1",))


def module_package(versions: Mapping[str, str], driver: Driver, installed: Collection[str]) -> str | None:
    names = [name for name, version in versions.items() if driver_of(name, version) == driver]
    return min(names, key=lambda name: (name not in installed, "server" not in name, len(name), name), default=None)


def wants_server(installed: Mapping[str, Installed], data_centre: bool) -> bool | None:
    """Ubuntu has each branch for desktops and as -server, at different versions. None if either will do."""
    for name, package in installed.items():
        if name.startswith("nvidia-dkms") and ("-server" in name or is_ubuntus_own(package.version)):
            return "-server" in name
    return True if data_centre else None


def has(installed: Mapping[str, Installed], kind: re.Pattern[str], version: Version) -> bool:
    return any(kind.fullmatch(name) and package.upstream == version for name, package in installed.items())


def is_complete(installed: Mapping[str, Installed], driver: Driver) -> bool:
    """The module and what talks to it are at one version, and no install stopped half way."""
    ours = {name: package for name, package in installed.items() if is_driver_package(name, package.version)}
    aligned = {name: package.version for name, package in ours.items() if package.upstream == driver.version}
    module = module_package(aligned, driver, installed)
    present = [kind for kind in (NVML, fabric.MANAGER.names, fabric.IMEX.names) if any(map(kind.fullmatch, ours))]
    return (
        module is not None
        and all(aligned.keys() & group for group in UserSpace.of(module, aligned[module], driver).needed)
        and all(has(ours, kind, driver.version) for kind in present)
        and all(package.configured for package in ours.values())
    )


def _stem(name: str) -> str:
    return re.sub(r"-[0-9]{3}(-server)?(?=-|$)", "", name)


def _successor(name: str, available: Collection[str], module: str) -> str | None:
    """The package's name in the new driver's branch."""
    same = [other for other in available if _stem(other) == _stem(name)]
    return min(same, key=lambda other: (("server" in other) != ("server" in module), other != name), default=None)


def _conflicts(name: str, module: str, driver: Driver, switching: bool) -> bool:
    """Whether the package would bring another kernel module or another nvidia-smi back."""
    is_open = driver.kernel_module == table.OPEN
    if module.startswith("nvidia-dkms") and BOUND_TO_MODULE.fullmatch(_stem(name)):
        return ("open" in name) != is_open
    other_metapackage = switching and name.startswith("cuda-drivers" if is_open else "nvidia-open")
    is_smi = re.fullmatch(r"nvidia-driver-cuda|nvidia-(tesla-[0-9]+-)?smi", name)
    return bool(MODULE.fullmatch(name) or is_smi or other_metapackage)


def move(
    installed: Mapping[str, Installed], available: Mapping[str, str], driver: Driver, wanted: Iterable[str]
) -> Transaction:
    """Leaves every driver package at one version. `wanted` starts with the kernel module's."""
    install = {name: available[name] for name in wanted}
    module, remove = next(iter(install)), []
    switching = all(former.kernel_module != driver.kernel_module for former in installed_drivers(installed))
    for name, package in installed.items():
        if name in install or not is_driver_package(name, package.version):
            continue
        conflicts = _conflicts(name, module, driver, switching)
        successor = None if conflicts else _successor(name, available, module)
        if successor:
            install[successor] = available[successor]
        outdated = package.upstream != driver.version and not OWN_VERSION.fullmatch(name)
        if successor != name and (conflicts or successor or outdated):
            remove.append(name)
    return Transaction(install, [name for name in remove if name not in install])


def mismatched(installs: Mapping[str, str], driver: Driver) -> list[str]:
    """The driver packages among these installs that have another version than the driver."""
    return [
        f"{name} {version}"
        for name, version in installs.items()
        if is_driver_package(name, version)
        and not OWN_VERSION.fullmatch(name)
        and Version.find(version) != driver.version
    ]
