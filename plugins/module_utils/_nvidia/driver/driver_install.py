"""Plans the install of a driver from packages: its set, what builds its module, and its pin."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

from ..._host import systemd
from ..._host.errors import Refusal
from ..._host.plan import Plan, Transaction
from ..._packages.apt.apt_plan import Apt
from ..._packages.dnf import dnf_plan
from ..._packages.dnf.dnf_plan import Dnf
from ..._packages.packages import Packages
from .. import table
from ..gpu import fabric, kernel
from ..gpu.facts import Facts
from . import compiler, dkms, driver_packages, driver_set, prebuilt, prebuilt_install
from .choice import Driver, DriverRequirements
from .driver_packages import PATTERNS, PERSISTENCE
from .driver_request import DriverRequest, is_data_centre
from .driver_set import Decision
from .driver_source import Source
from .kernel_packages import Kernels

LABEL, FABRIC_LABEL = "nvidia-driver", "nvidia-fabric"


def _decide_for_dkms(requirements: DriverRequirements, state: driver_set.PackageState, source: Source) -> Decision:
    try:
        decision = driver_set.decide(requirements, state, source.driver_candidates, str(source))
    except Refusal as refusal:
        raise Refusal(f"{refusal}{source.packages.complaints}") from refusal
    if decision.reasons:
        # Prebuilt modules beside DKMS's depend on the former driver.
        decision.transaction.remove += filter(driver_packages.PREBUILT_PARTS.fullmatch, state.installed)
    return decision


def decide(
    request: DriverRequest, requirements: DriverRequirements, facts: Facts, source: Source, releases: Sequence[str]
) -> Decision:
    packages, host = source.packages, source.packages.host
    state = driver_set.PackageState(
        packages.installed,
        facts.kernel.loaded,
        request.fabrics(facts),
        lacks_persistence=request.persistence and not systemd.service(host, PERSISTENCE).exists,
        stream=dnf_plan.enabled_stream(host, driver_set.MODULE),
        data_centre=is_data_centre(facts, requirements.gpus),
    )
    if source.prebuilt:
        decision = prebuilt_install.decide(requirements, state, source, releases)
    else:
        decision = _decide_for_dkms(requirements, state, source)
    if decision.reasons and (facts.kernel.needs_grid or any(gpu.needs_grid for gpu in requirements.gpus)):
        raise Refusal("A slice of a GPU needs its provider's GRID driver, which no repository has. Install that first.")
    return decision


def _headers(packages: Packages, facts: Facts, releases: Sequence[str], installs: bool) -> dict[str, list[str]]:
    """The packages to install, by each of these kernels that can be built for."""
    found = {}
    for release in releases:
        headers = Kernels(packages).headers(release)
        if headers is not None:
            found[release] = headers
        elif release == facts.kernel.release or installs:
            which = "running" if release == facts.kernel.release else "next boot's"
            raise Refusal(
                f"No repository has headers for the {which} kernel {release}, so the module cannot be built. "
                f"Use a kernel whose headers exist, or install them.{packages.complaints}"
            )
    return found


def _for_dkms(source: Source, decision: Decision, facts: Facts, releases: Sequence[str]) -> tuple[list[str], list[str]]:
    """The kernels that DKMS is to build for, and the packages that it needs for that."""
    plan, packages, host, installs = source.plan, source.packages, source.packages.host, decision.installs_module
    unbuilt = [release for release in releases if installs or decision.driver not in kernel.on_disk(host, release)]
    on_ubuntu = packages.system.distro == "ubuntu"
    # A loaded module shows that DKMS's key is accepted.
    if unbuilt and not (facts.kernel.loaded and dkms.rebuilds(host, facts.kernel.loaded)):
        dkms.check_signing(host, on_ubuntu)
    headers = _headers(packages, facts, unbuilt, installs)
    names = [name for needed in headers.values() for name in needed]
    if installs and isinstance(packages, Dnf) and not packages.has("dkms"):
        packages.require(plan, ["dkms"], "epel-release", "It is in EPEL: install epel-release, as Fedora describes.")
        names += Kernels(packages).matched_headers(releases)
    if on_ubuntu and isinstance(packages, Apt):
        built = [release for release in releases if kernel.on_disk(host, release)]
        # For a further kernel, a compiler that has built this very driver needs no help.
        working = set() if installs else {compiler.gcc_major(host, release) for release in built}
        untried = [release for release in headers if compiler.gcc_major(host, release) not in working]
        names += compiler.add(plan, packages, untried, has_built=bool(built))
    return list(headers), names


def add(
    source: Source,
    decision: Decision,
    facts: Facts,
    fabrics: frozenset[str],
    releases: Sequence[str],
    also: Mapping[str, str],
) -> list[str]:
    """`releases` are the kernels that need the module, oldest first. Returns those that it is yet to be built for."""
    plan, packages, driver = source.plan, source.packages, decision.driver
    if decision.reasons:
        plan.add(f"choose driver {driver}. {' '.join(decision.reasons)}")
    if source.prebuilt:
        unbuilt, names = prebuilt.releases_in(decision.transaction, releases), list[str]()
    else:
        unbuilt, names = _for_dkms(source, decision, facts, releases)
    modules = [*fabric.BRIDGE_MODULES] if table.NVLINK5 in fabrics else []
    # Amazon's kernels keep the DRM modules apart, and the driver's own need them.
    if decision.installs_module and packages.system.distro == "amzn":
        modules.append("drm")
    names += [name for release in releases if modules for name in Kernels(packages).extra_modules(release, modules)]
    if table.NVLINK5 in fabrics and not packages.has("infiniband-diags"):
        names.append("infiniband-diags")
    transaction = Transaction({**also, **dict.fromkeys(names, "")})
    transaction.add(decision.transaction)
    pinned = packages.pinned(plan, LABEL, PATTERNS, driver.version)
    with pinned, packages.holding(plan, FABRIC_LABEL, lambda name, _version: name in fabric.UNALIGNED):
        simulation = packages.install(plan, transaction, ours=lambda name: is_ours(packages, name))
    if mismatched := driver_packages.mismatched(simulation.installs, driver):
        raise Refusal(
            f"{packages.tool} would put {', '.join(mismatched)} beside driver {driver}. Look for another pin."
        )
    if source.prebuilt and any(driver_packages.driver_of(*package) for package in simulation.installs.items()):
        raise Refusal(
            "apt would have DKMS build the module in place of the prebuilt one, because a metapackage such as "
            "nvidia-driver-BRANCH needs the prebuilt modules of Ubuntu's newest kernel. Update the kernel and reboot "
            "first, or remove that metapackage."
        )
    return unbuilt


def is_ours(packages: Packages, name: str) -> bool:
    return driver_packages.goes_with_driver(name, packages.installed[name].version)


def pin_installed(plan: Plan, packages: Packages, driver: Driver) -> bool:
    """Pins what an image has of its driver in packages. False if it has none."""
    aligned = (name for name, package in packages.installed.items() if package.upstream == driver.version)
    if not any(is_ours(packages, name) for name in aligned):
        return False
    with packages.pinned(plan, LABEL, PATTERNS, driver.version):
        return True
