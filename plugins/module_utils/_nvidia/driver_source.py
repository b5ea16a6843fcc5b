"""Where driver packages come from: NVIDIA's repository or Debian's."""

from __future__ import annotations

from dataclasses import dataclass

from .._host.apt_index import Offer
from .._host.apt_plan import Apt, Repository, base_url
from .._host.plan import Plan
from .._host.system import System
from . import driver_packages

# Debian 13's apt rejects the older key.
KEYS = {
    "12": ("3bf863cc.pub", "EB693B3035CD5710E231E123A4B469963BF863CC"),
    "13": ("8793F200.pub", "02182E60104FCDC26EAE1B8597A5D4CB8793F200"),
}


def nvidia_repository(url: str, fingerprint: str, system: System) -> Repository:
    distro, machine = f"debian{system.release}", "sbsa" if system.machine == "aarch64" else system.machine
    url = f"{base_url(url, 'nvidia_driver_repo_url')}/{distro}/{machine}"
    key, usual_fingerprint = KEYS[system.release]
    return Repository(f"cuda-{distro}-{machine}", url, f"{url}/{key}", fingerprint or usual_fingerprint)


def configured_offers(apt: Apt) -> list[Offer]:
    return apt.index.offers(filter(driver_packages.is_pinned_name, (*apt.index.names(), *apt.installed)))


@dataclass(frozen=True)
class Source:
    # None stands for Debian's own.
    repository: Repository | None

    def offers(self, apt: Apt, plan: Plan) -> list[Offer]:
        """Plan whatever the host needs to use this source, and list what it has."""
        if self.repository:
            apt.add_components(plan, ["contrib"])
            apt.add_repository(plan, self.repository)
            addresses = {self.repository.address}
        else:
            apt.add_components(plan, ["contrib", "non-free", "non-free-firmware"])
            addresses = {address for address, _ in apt.index.debian_places()}
        return [offer for offer in configured_offers(apt) if offer.address in addresses]

    def __str__(self) -> str:
        return self.repository.url if self.repository else "Debian's repository"
