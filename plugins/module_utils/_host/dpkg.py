"""The packages that a Debian host has."""

from __future__ import annotations

from dataclasses import dataclass

from .commands import run
from .versions import Version


@dataclass(frozen=True)
class Installed:
    version: str
    # False after an interrupted or failed install.
    configured: bool = True
    held: bool = False

    @property
    def upstream(self) -> Version | None:
        return Version.find(self.version)


def installed(architecture: str) -> dict[str, Installed]:
    """By name; a package of another architecture as name:architecture, as apt calls it."""
    layout = "${Package}\t${Architecture}\t${Version}\t${db:Status-Want}\t${db:Status-Status}\n"
    packages = {}
    for line in run("dpkg-query", "--show", f"--showformat={layout}").checked().splitlines():
        name, built_for, version, wanted, status = line.split("\t")
        if status not in ("not-installed", "config-files"):
            key = name if built_for in (architecture, "all") else f"{name}:{built_for}"
            packages[key] = Installed(version, status == "installed", wanted == "hold")
    return packages
