"""Reads and changes the packages of a Debian or Ubuntu host."""

from __future__ import annotations

from collections.abc import Sequence

from . import snapshot
from .commands import run
from .errors import FleetError
from .packages import Installed, specs
from .plan import Transaction

# needrestart would restart slurmd and Docker under their jobs.
QUIET = {"DEBIAN_FRONTEND": "noninteractive", "NEEDRESTART_SUSPEND": "1"}
KEEP_CONFIG = ("--force-confdef", "--force-confold")


@snapshot.once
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


def arguments(transaction: Transaction) -> list[str]:
    """For `apt-get install`, where `name-` removes."""
    return [*specs(transaction.install), *(f"{name}-" for name in transaction.remove)]


def carry_out(transaction: Transaction, timeout: float) -> None:
    # Someone's dead repository may fail the update; the install then says if it mattered.
    run("apt-get", "-q", "update", timeout=600)
    _install(arguments(transaction), timeout)


def install_files(paths: Sequence[str], remove: Sequence[str], timeout: float) -> None:
    # With no source, apt cannot prefer a repository's copy. Its cache on disk is left as it is.
    alone = ("Etc::SourceList=/dev/null", "Etc::SourceParts=/dev/null", "Cache::pkgcache=", "Cache::srcpkgcache=")
    _install([*(f"-oDir::{option}" for option in alone), *paths, *(f"{name}-" for name in remove)], timeout)


def _install(what: Sequence[str], timeout: float) -> None:
    run("dpkg", *KEEP_CONFIG, "--configure", "--pending", timeout=timeout, env=QUIET)
    options = ["-oDPkg::Lock::Timeout=600", *(f"-oDpkg::Options::={option}" for option in KEEP_CONFIG)]
    options += ["-q", "-y", "--no-install-recommends", "--allow-downgrades"]
    done = run("apt-get", *options, "install", *what, timeout=timeout, env=QUIET)
    if not done.ok:
        raise FleetError(f"apt failed: {done.said}")
