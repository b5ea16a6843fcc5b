"""A command outlives a killed run, so that dpkg is never cut short. The next run must not start it a second time."""

from __future__ import annotations

import contextlib
import fcntl
import os
import signal
import struct
import time
from collections.abc import Iterator
from pathlib import Path

from . import commands, processes
from .host import Host

PACKAGE_LOCKS = (
    "/var/lib/dpkg/lock-frontend",
    "/var/lib/dpkg/lock",
    "/var/lib/rpm/.rpm.lock",
    "/usr/lib/sysimage/rpm/.rpm.lock",
)
# struct flock: type, whence, start, length, process id.
FLOCK = struct.Struct("hhqqi4x")


def _orphan(host: Host, trace: Path) -> tuple[int, float] | None:
    """The process id of the traced command and the seconds that it has left, while it runs."""
    with contextlib.suppress(ValueError):
        pid, birth, deadline = host.peek(trace).split()
        if processes.birth(pid) == birth:
            return int(pid), float(deadline) - time.monotonic()
    return None


def running(host: Host, trace: Path) -> str | None:
    """Names the command that still runs. One that is past its time limit is ended, as its parent would have done."""
    if not (orphan := _orphan(host, trace)):
        return None
    pid, seconds_left = orphan
    if seconds_left > 0:
        return processes.describe(pid)
    with contextlib.suppress(ProcessLookupError):
        os.killpg(pid, signal.SIGKILL)
    return None


@contextlib.contextmanager
def awaited(host: Host, trace: Path) -> Iterator[None]:
    """First gives the command that an earlier run left the rest of its time. `trace` must not outlive a reboot."""

    def note(pid: int, timeout: float) -> None:
        with contextlib.suppress(OSError):
            host.path(trace).write_text(f"{pid} {processes.birth(pid)} {time.monotonic() + timeout}")

    if orphan := _orphan(host, trace):
        commands.wait_for(lambda: running(host, trace), orphan[1] + 1)
    host.watchers.append(note)
    try:
        yield
    finally:
        host.watchers.remove(note)


def package_manager(host: Host) -> str | None:
    """Names a running apt, dpkg or rpm. It only asks, since taking the lock for a moment could make that one fail."""
    for path in PACKAGE_LOCKS:
        try:
            with host.path(path).open("rb") as file:
                answer = fcntl.fcntl(file, fcntl.F_GETLK, FLOCK.pack(fcntl.F_RDLCK, 0, 0, 0, 0))
        except FileNotFoundError:
            continue
        kind, *_span, pid = FLOCK.unpack(answer)
        if kind != fcntl.F_UNLCK:
            return processes.describe(pid)
    return None
