"""Which system this is."""

from __future__ import annotations

from dataclasses import dataclass

from . import envfile
from .errors import Refusal
from .host import Host

_ENTERPRISE = ("8", "9", "10")
RELEASES = {
    "amzn": ("2023",),
    "rhel": _ENTERPRISE,
    "rocky": _ENTERPRISE,
    "almalinux": _ENTERPRISE,
    "ubuntu": ("22.04", "24.04"),
    "debian": ("12", "13"),
}
SUPPORTED = "Amazon Linux 2023; RHEL, Rocky and AlmaLinux 8, 9 and 10; Ubuntu 22.04 and 24.04; Debian 12 and 13"
DEBIAN_ARCHITECTURES = {"x86_64": "amd64", "aarch64": "arm64"}


class Unsupported(Refusal):
    """A system on which we install nothing."""


@dataclass(frozen=True)
class System:
    # Rocky and AlmaLinux count as rhel.
    distro: str
    release: str
    machine: str

    @property
    def uses_apt(self) -> bool:
        return self.distro in ("debian", "ubuntu")

    @property
    def architecture(self) -> str:
        """As its packages name it."""
        return DEBIAN_ARCHITECTURES[self.machine] if self.uses_apt else self.machine


def supported(os_release: str, machine: str) -> System:
    values = envfile.parse(os_release)
    distro, version = values.get("ID", ""), values.get("VERSION_ID", "")
    if RELEASES.get(distro) == _ENTERPRISE:
        distro, version = "rhel", version.partition(".")[0]
    if version not in RELEASES.get(distro, ()):
        raise Unsupported(f"{values.get('PRETTY_NAME', 'This system')} is not supported. The roles run on {SUPPORTED}.")
    if machine not in DEBIAN_ARCHITECTURES:
        raise Unsupported(f"{machine} is not supported. The roles run on {' and '.join(DEBIAN_ARCHITECTURES)}.")
    return System(distro, version, machine)


def release(host: Host) -> dict[str, str]:
    return envfile.parse(host.peek("/etc/os-release"))


def read(host: Host) -> System:
    return supported(host.peek("/etc/os-release"), host.machine)
