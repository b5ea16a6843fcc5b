"""Chooses apt or dnf, whichever a host has."""

from __future__ import annotations

import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from .._host.host import Host
from .._host.plan import Transaction
from .._host.system import System
from .apt import dpkg
from .apt.apt_plan import Apt
from .dnf import rpm
from .dnf.dnf_plan import Dnf
from .packages import Installed, Packages

# Long enough for DKMS to build for several kernels on a small machine.
INSTALL_SECONDS = 3600


@contextmanager
def planning(host: Host, system: System) -> Iterator[Packages]:
    with tempfile.TemporaryDirectory(prefix="gpufleet-") as scratch:
        yield Apt(host, system, Path(scratch)) if system.uses_apt else Dnf(host, system, Path(scratch))


def installed(host: Host, system: System) -> dict[str, Installed]:
    return dpkg.installed(host, system.architecture) if system.uses_apt else rpm.installed(host, system.architecture)


def carry_out(host: Host, system: System, transaction: Transaction) -> None:
    if system.uses_apt:
        dpkg.carry_out(host, transaction, INSTALL_SECONDS)
    else:
        rpm.carry_out(host, transaction, INSTALL_SECONDS)
