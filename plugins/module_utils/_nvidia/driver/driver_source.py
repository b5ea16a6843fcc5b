"""Where driver packages come from: NVIDIA's repository, or the system's own."""

from __future__ import annotations

from dataclasses import dataclass

from ..._host.errors import Refusal
from ..._host.plan import Plan
from ..._host.system import System
from ..._host.versions import Version
from ..._packages.apt.apt_plan import Apt
from ..._packages.dnf.dnf_plan import Dnf
from ..._packages.packages import Candidate, Packages, Repository, base_url
from ..gpu import fabric
from . import driver_packages

APT_KEY = ("3bf863cc.pub", "EB693B3035CD5710E231E123A4B469963BF863CC")
RPM_KEY = ("D42D0685.pub", "610C7B14E068A878070DA4E99CD0A493D42D0685")
# These systems reject the older keys. Of the second, only the id is published.
NEWER_KEYS = {
    "debian13": ("8793F200.pub", "02182E60104FCDC26EAE1B8597A5D4CB8793F200"),
    "rhel10": ("CDF6BA43.pub", "CDF6BA43"),
}
OWN_COMPONENTS = {"debian": ["contrib", "non-free", "non-free-firmware"], "ubuntu": ["restricted", "multiverse"]}
OWN_NAMES = {"debian": "Debian's repository", "ubuntu": "Ubuntu's repository", "amzn": "Amazon's repository"}


def nvidia_repository(url: str, fingerprint: str, proxy: str, system: System) -> Repository:
    distro = system.distro + system.release.replace(".", "")
    machine = "sbsa" if system.machine == "aarch64" else system.machine
    url = f"{base_url(url, 'nvidia_driver_repo_url')}/{distro}/{machine}"
    key, usual_fingerprint = NEWER_KEYS.get(distro, APT_KEY if system.uses_apt else RPM_KEY)
    proxy = proxy and base_url(proxy, "nvidia_driver_proxy")
    return Repository(f"cuda-{distro}-{machine}", url, f"{url}/{key}", fingerprint or usual_fingerprint, proxy)


@dataclass(frozen=True)
class Source:
    packages: Packages
    plan: Plan
    nvidia: Repository
    from_distro: bool
    # The kernel module is Ubuntu's signed one, and not built by DKMS.
    prebuilt: bool = False

    def __post_init__(self) -> None:
        if self.from_distro and self.packages.system.distro not in OWN_NAMES:
            raise Refusal("This system has no NVIDIA driver of its own. Set nvidia_driver_source to nvidia.")

    def _add_nvidia(self) -> str:
        if len(self.nvidia.fingerprint) < 40:
            self.plan.warnings.append(
                f"The key at {self.nvidia.key_url} is checked by its id alone. "
                "Set nvidia_driver_repo_fingerprint to check all of it."
            )
        return self.packages.add_repository(self.plan, self.nvidia)

    def _add_amazon(self, dnf: Dnf) -> None:
        if not dnf.add_release(self.plan, "nvidia-release"):
            raise Refusal(f"No repository has nvidia-release. Set nvidia_driver_source to nvidia.{dnf.complaints}")

    def _configured(self) -> list[Candidate]:
        return self.packages.candidates([*driver_packages.PATTERNS, *fabric.UNALIGNED])

    def driver_candidates(self, version: Version | None) -> list[Candidate]:
        """Plans whatever the host needs to use this source, unless its own sources have that version."""
        packages = self.packages
        if version and version in driver_packages.by_version(configured := self._configured()):
            return configured
        if not self.from_distro:
            if isinstance(packages, Apt) and packages.system.distro == "debian":
                packages.add_components(self.plan, ["contrib"])
            addresses = {self._add_nvidia()}
        elif isinstance(packages, Apt):
            addresses = packages.add_components(self.plan, OWN_COMPONENTS[packages.system.distro])
        elif isinstance(packages, Dnf):
            self._add_amazon(packages)
            addresses = {"amazonlinux-nvidia"}
        return [candidate for candidate in self._configured() if candidate.address in addresses]

    def cuda_candidates(self, pattern: str) -> list[Candidate]:
        """Of the systems' own repositories only Amazon's has NVIDIA's CUDA packages."""
        if self.from_distro and isinstance(self.packages, Dnf):
            self._add_amazon(self.packages)
        else:
            self._add_nvidia()
        return self.packages.candidates([pattern, f"{pattern}-config-common"], with_min_versions=True)

    def __str__(self) -> str:
        return OWN_NAMES[self.packages.system.distro] if self.from_distro else self.nvidia.url
