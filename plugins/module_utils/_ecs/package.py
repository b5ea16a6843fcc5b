"""Installs the agent from Amazon's signed package, where there is none."""

from __future__ import annotations

import os
import re
import shutil
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from .._host.errors import FleetError, Refusal
from .._host.host import Host
from .._host.system import DEBIAN_ARCHITECTURES
from .._packages import openpgp
from .._packages.apt import dpkg
from .._packages.packages import base_url

FOLDER = Path("/var/lib/gpufleet/ecs-agent")
FINGERPRINT = "F34C3DDAE72926B079BEAEC6BCE9D9A42D51784F"


@dataclass(frozen=True)
class Source:
    version: str
    repo_url: str
    key_url: str
    fingerprint: str


def file_name(version: str, release: Mapping[str, str], machine: str) -> str:
    if not re.fullmatch(r"[0-9]+\.[0-9]+\.[0-9]+(-[0-9]+)?", version):
        raise Refusal(f'ecs_agent_version must be a whole version such as "1.108.3", not {version[:40]!r}.')
    full = version if "-" in version else f"{version}-1"
    kinds = {release.get("ID"), *release.get("ID_LIKE", "").split()}
    if machine in DEBIAN_ARCHITECTURES:
        if "amzn" in kinds:
            return f"ecs-init-{full}.amzn{release.get('VERSION_ID')}.{machine}.rpm"
        if "debian" in kinds:
            return f"amazon-ecs-init-{full}.{DEBIAN_ARCHITECTURES[machine]}.deb"
        if kinds & {"rhel", "fedora"}:
            return f"amazon-ecs-init-{full}.{machine}.rpm"
    raise Refusal(f"Amazon has no ECS agent for {release.get('PRETTY_NAME', 'this system')} on {machine}.")


def downloads(host: Host, source: Source, release: Mapping[str, str]) -> dict[str, str]:
    name, base = file_name(source.version, release, host.machine), base_url(source.repo_url, "ecs_agent_repo_url")
    if name.endswith(".rpm") and not host.which("gpgv"):
        raise Refusal("Checking the agent's signature needs gpgv. Install the package gnupg2.")
    key = base_url(source.key_url, "ecs_agent_key_url")
    urls = {name: f"{base}/{name}", f"{name}.asc": f"{base}/{name}.asc", "key": key}
    return {str(FOLDER / file): url for file, url in urls.items()}


def _install(host: Host, what: str) -> None:
    if what.endswith(".rpm"):
        host.run("dnf" if host.which("dnf") else "yum", "-y", "install", what, timeout=1800).checked()
    else:
        dpkg.add(host, what, 1800)


def is_unfinished(host: Host) -> bool:
    """An rpm is on record only once its files are in place."""
    return not host.which("dnf") and dpkg.is_unfinished(host, "amazon-ecs-init")


def install(host: Host, source: Source, release: Mapping[str, str]) -> None:
    urls = downloads(host, source, release)
    package, signature, key = urls
    try:
        for path, url in urls.items():
            host.download(url, path)
        keyring = str(FOLDER / "key.gpg")
        host.replace(keyring, openpgp.keyring(host.peek(key), source.fingerprint or FINGERPRINT, source.key_url))
        if not host.which("gpgv"):
            _install(host, "gpgv")
        checked = host.run("gpgv", "--keyring", keyring, signature, package)
        if not checked.ok:
            raise FleetError(f"{os.path.basename(package)} is not installed: its signature is wrong. {checked.said}")
        _install(host, package)
    finally:
        shutil.rmtree(host.path(FOLDER), ignore_errors=True)
