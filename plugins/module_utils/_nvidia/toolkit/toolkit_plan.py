"""Plans the packages of NVIDIA's container toolkit."""

from __future__ import annotations

import contextlib
from collections.abc import Sequence

from ..._host import versions
from ..._host.errors import Refusal
from ..._host.plan import Plan, Transaction
from ..._host.system import System
from ..._host.versions import Version
from ..._packages.packages import Candidate, Packages, Repository, base_url
from .. import table

LABEL = "nvidia-container-toolkit"
PACKAGES = (
    "nvidia-container-toolkit",
    "nvidia-container-toolkit-base",
    "libnvidia-container-tools",
    "libnvidia-container1",
)
FINGERPRINT = "C95B321B61E88C1809C4F759DDCAE044F796ECB0"


def choose(candidates: Sequence[Candidate], wanted: Version | None, where: str) -> str:
    """The newest release of which all four packages are available. A release candidate is never chosen."""
    versions_of_each = ({each.version for each in candidates if each.name == name} for name in PACKAGES)
    complete = set.intersection(*versions_of_each)
    releases = sorted(
        (found, version) for version in complete if "~" not in version and (found := Version.find(version))
    )
    fitting = [version for upstream, version in releases if not wanted or upstream.within(wanted)]
    if not fitting:
        listed = ", ".join(dict.fromkeys(str(upstream) for upstream, _version in releases)) or "none"
        raise Refusal(f"Container toolkit {wanted or 'of any version'} is not in {where}. It has: {listed}.")
    return fitting[-1]


def _repository(url: str, fingerprint: str, proxy: str, system: System) -> Repository:
    url = base_url(url, "nvidia_container_toolkit_repo_url")
    return Repository(
        LABEL,
        f"{url}/stable/{'deb' if system.uses_apt else 'rpm'}/{system.architecture}",
        f"{url}/gpgkey",
        fingerprint or FINGERPRINT,
        proxy and base_url(proxy, "nvidia_container_toolkit_proxy"),
        signs_packages=False,
    )


def _available_version(plan: Plan, packages: Packages, repository: Repository, wanted: Version | None) -> str:
    # Amazon's own repository may have it, and a private subnet reaches no other.
    if packages.system.distro == "amzn":
        with contextlib.suppress(Refusal):
            return choose(packages.candidates(PACKAGES), wanted, "")
    packages.add_repository(plan, repository)
    return choose(packages.candidates(PACKAGES), wanted, f"{repository.url}{packages.complaints}")


def add_packages(plan: Plan, packages: Packages, version: object, url: str, fingerprint: str, proxy: str) -> None:
    # NVIDIA's instructions write the version with its package revision, as 1.20.2-1.
    upstream = version.partition("-")[0] or version if isinstance(version, str) else version
    wanted = versions.stated(upstream, "nvidia_container_toolkit_version", "1.20.2", largest_minor=99)
    repository, installed = _repository(url, fingerprint, proxy, packages.system), packages.installed
    present = installed[PACKAGES[0]].upstream if PACKAGES[0] in installed else None
    kept = present if present and (not wanted or present.within(wanted)) else None
    if kept and all(packages.has(name) and installed[name].upstream == kept for name in PACKAGES):
        held, transaction = kept, Transaction()
    else:
        chosen = _available_version(plan, packages, repository, kept or wanted)
        held, transaction = Version.of(chosen.rpartition("-")[0]), Transaction(dict.fromkeys(PACKAGES, chosen))
    with packages.pinned(plan, LABEL, PACKAGES, held):
        packages.install(plan, transaction)
    if held < Version.of(table.FIRST_SAFE_TOOLKIT):
        plan.warnings.append(
            f"Container toolkit {held} has known security flaws. "
            f"Set nvidia_container_toolkit_version to {table.FIRST_SAFE_TOOLKIT} or later."
        )
