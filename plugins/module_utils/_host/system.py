"""Which system this is."""

from __future__ import annotations

import os
from dataclasses import dataclass

from . import envfile, files
from .errors import Refusal

DEBIAN_RELEASES = ("12", "13")
DEBIAN_ARCHITECTURES = {"x86_64": "amd64", "aarch64": "arm64"}


@dataclass(frozen=True)
class System:
    release: str
    machine: str
    kernel: str

    @property
    def architecture(self) -> str:
        return DEBIAN_ARCHITECTURES[self.machine]


def supported(os_release: str, machine: str, kernel: str) -> System:
    values = envfile.parse(os_release)
    if values.get("ID") != "debian" or values.get("VERSION_ID") not in DEBIAN_RELEASES:
        name = values.get("PRETTY_NAME", "This system")
        raise Refusal(f"{name} is not supported. The roles run on Debian {' and '.join(DEBIAN_RELEASES)}.")
    if machine not in DEBIAN_ARCHITECTURES:
        raise Refusal(f"{machine} is not supported. The roles run on {' and '.join(DEBIAN_ARCHITECTURES)}.")
    return System(values["VERSION_ID"], machine, kernel)


def release() -> dict[str, str]:
    return envfile.parse(files.peek("/etc/os-release"))


def read() -> System:
    return supported(files.peek("/etc/os-release"), os.uname().machine, os.uname().release)
