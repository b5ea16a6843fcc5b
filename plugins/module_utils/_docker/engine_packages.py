"""Plans Docker's own packages, on a host that has no Docker."""

from __future__ import annotations

from collections.abc import Sequence

from .._host.plan import Plan
from .._packages.packages import Packages, Repository, any_version, base_url

ENGINES = ("docker.io", "docker", "docker-ce")
FINGERPRINT = "060A61C51B558A7F742B77AAC52FEB6B621E9F35"


def add(plan: Plan, packages: Packages, url: str, fingerprint: str, proxy: str, also: Sequence[str]) -> None:
    """`also` goes in the same transaction, so that Docker's dependencies do not choose other versions of it."""
    system = packages.system
    if packages.host.which("dockerd") and all(packages.has(name) for name in ENGINES if name in packages.installed):
        packages.install(plan, any_version(also))
        return
    if system.uses_apt:
        # From Debian 13 the client is a package of its own.
        names = ["docker.io", "docker-cli"] if system.release == "13" else ["docker.io"]
    else:
        names = ["docker" if system.distro == "amzn" else "docker-ce"]
    # Whichever Docker an interrupted install had begun with.
    begun = [name for name in ENGINES if name in packages.installed and not packages.has(name)]
    if begun and names[0] not in begun:
        names = begun
    # RHEL and compatible systems have no Docker of their own.
    if system.distro == "rhel" and not packages.candidates(names):
        url = base_url(url, "nvidia_container_toolkit_docker_repo_url")
        stable = f"{url}/{system.release}/{system.machine}/stable"
        packages.add_repository(plan, Repository("docker-ce", stable, f"{url}/gpg", fingerprint or FINGERPRINT, proxy))
    packages.install(plan, any_version([*names, *also]))
