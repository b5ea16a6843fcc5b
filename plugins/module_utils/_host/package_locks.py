"""Whether apt, dpkg or rpm is changing packages, whoever started it."""

from __future__ import annotations

import fcntl
import struct

from . import processes
from .host import Host

LOCK_FILES = (
    "/var/lib/dpkg/lock-frontend",
    "/var/lib/dpkg/lock",
    "/var/lib/rpm/.rpm.lock",
    "/usr/lib/sysimage/rpm/.rpm.lock",
)
# struct flock: type, whence, start, length, process id.
FLOCK = struct.Struct("hhqqi4x")


def holder(host: Host) -> str | None:
    """Only asks, since taking a lock for a moment could make the package manager fail to get it."""
    for path in LOCK_FILES:
        try:
            with host.path(path).open("rb") as file:
                answer = fcntl.fcntl(file, fcntl.F_GETLK, FLOCK.pack(fcntl.F_RDLCK, 0, 0, 0, 0))
        except FileNotFoundError:
            continue
        kind, *_span, pid = FLOCK.unpack(answer)
        if kind != fcntl.F_UNLCK:
            return processes.describe(pid)
    return None
