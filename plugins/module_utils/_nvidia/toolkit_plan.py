"""Plans the packages of NVIDIA's container toolkit."""

from __future__ import annotations

from collections.abc import Sequence

from .._host import versions
from .._host.apt_index import Offer
from .._host.apt_plan import Apt, Repository, base_url
from .._host.errors import Refusal
from .._host.plan import Plan
from .._host.versions import Version
from . import table

PACKAGES = (
    "nvidia-container-toolkit",
    "nvidia-container-toolkit-base",
    "libnvidia-container-tools",
    "libnvidia-container1",
)
FINGERPRINT = "C95B321B61E88C1809C4F759DDCAE044F796ECB0"


def choose(offers: Sequence[Offer], wanted: Version | None, where: str) -> str:
    """The newest release of which all four packages are on offer. A release candidate is never chosen."""
    whole = set.intersection(*({offer.version for offer in offers if offer.name == name} for name in PACKAGES))
    releases = sorted((found, version) for version in whole if "~" not in version and (found := Version.find(version)))
    fitting = [version for upstream, version in releases if not wanted or upstream.within(wanted)]
    if not fitting:
        listed = ", ".join(dict.fromkeys(str(upstream) for upstream, _ in releases)) or "none"
        raise Refusal(f"Container toolkit {wanted or 'of any version'} is not in {where}. It has: {listed}.")
    return fitting[-1]


def add_packages(plan: Plan, apt: Apt, version: object, repo_url: str, fingerprint: str) -> None:
    # NVIDIA's instructions write the version with its package revision, as 1.20.2-1.
    upstream = version.partition("-")[0] or version if isinstance(version, str) else version
    wanted = versions.stated(upstream, "nvidia_container_toolkit_version", "1.20.2", largest_minor=99)
    url = base_url(repo_url, "nvidia_container_toolkit_repo_url")
    present = apt.installed[PACKAGES[0]].upstream if PACKAGES[0] in apt.installed else None
    kept = present if present and (not wanted or present.within(wanted)) else None
    if kept and all(apt.has(name) and apt.installed[name].upstream == kept for name in PACKAGES):
        held = kept
        apt.pin(plan, "nvidia-container-toolkit", PACKAGES, held)
    else:
        flat = f"{url}/stable/deb/{apt.system.architecture}"
        apt.add_repository(
            plan, Repository("nvidia-container-toolkit", flat, f"{url}/gpgkey", fingerprint or FINGERPRINT)
        )
        offers = apt.index.offers(PACKAGES)
        chosen = choose(offers, kept or wanted, f"{flat}{apt.index.complaints}")
        held = Version.of(chosen.rpartition("-")[0])
        apt.pin(plan, "nvidia-container-toolkit", PACKAGES, held)
        apt.install(plan, [f"{name}={chosen}" for name in PACKAGES])
    if held < Version.of(table.FIRST_SAFE_TOOLKIT):
        plan.warnings.append(
            f"Container toolkit {held} has known security flaws. "
            f"Set nvidia_container_toolkit_version to {table.FIRST_SAFE_TOOLKIT} or later."
        )
