"""What a simulated process sees of its machine: other processes, the clock and chance.

`install` patches the standard library for good, so the simulation has a Python process to itself.
"""

from __future__ import annotations

import contextlib
import functools
import os
import re
import secrets
import shutil
import socket
import subprocess
import sys
import tempfile
import time
import uuid
from pathlib import Path

from .scheduler import START, Unknown, current

BOOT_ID = "/proc/sys/kernel/random/boot_id"
FILE_EVENTS = {"open", "os.mkdir", "os.remove", "os.rename"}
SYSTEM_FOLDERS = ("/etc/", "/proc/", "/run/", "/sys/", "/usr/local/sbin/", "/var/cache/", "/var/lib/gpufleet")


class Machine:
    def __init__(self, world, name):
        self.world, self.name, self.root = world, name, Path(world.folder, name)
        self.boots, self.is_up = 0, True
        # Functions by program. Each takes the arguments, and returns the output or raises `Exit`.
        self.programs = {}

    def proc_file(self, path):
        """The text of the few files in /proc that are known."""
        if path == BOOT_ID:
            return f"{self.name}-boot-{self.boots}"
        found = re.fullmatch(r"/proc/(\d+)/stat", path)
        process = found and self.world.scheduler.living.get(int(found[1]))
        is_here = process and process.alive and process.machine is self
        return f"{process.pid} (python3) S {'0 ' * 18}{process.pid}7 0" if is_here else ""

    def start_systemd(self):
        (self.root / "run/systemd/system").mkdir(parents=True, exist_ok=True)

    def go_down(self):
        self.is_up, self.boots = False, self.boots + 1
        for process in [process for process in self.world.scheduler.living.values() if process.machine is self]:
            self.world.scheduler.kill(process)
        shutil.rmtree(self.root / "run", ignore_errors=True)


def _simulate(owner, name, simulated):
    """`simulated` gets the calling process first."""
    real = getattr(owner, name)

    def either(*arguments, **options):
        process = current()
        return simulated(process, *arguments, **options) if process else real(*arguments, **options)

    setattr(owner, name, either)


def _signal(process, pid, number):
    target = process.scheduler.living.get(pid)
    if not (target and target.alive and target.machine is process.machine):
        raise ProcessLookupError(pid)
    if number:
        process.scheduler.kill(target)


def _sleep(process, seconds):
    if seconds and process.run:
        process.run.pauses += 1
    process.scheduler.sleep(seconds)


def _refuse(_, *arguments, **__):
    raise Unknown(f"A simulated process must not reach the real machine: {arguments}")


def _refuse_system_files(event, arguments):
    """Code that goes round its Host would read or change the real machine."""
    if event in FILE_EVENTS and current() and str(arguments[0]).startswith(SYSTEM_FOLDERS):
        _refuse(event, *arguments)


def install(scratch):
    sys.addaudithook(_refuse_system_files)
    tempfile.tempdir = scratch
    # Before Python 3.12 all objects share the lock of a cached_property, which a sleeping process would keep.
    functools.RLock = contextlib.nullcontext
    for owner, name, simulated in (
        (time, "time", lambda process: process.scheduler.now),
        (time, "monotonic", lambda process: process.scheduler.now - START),
        (time, "sleep", _sleep),
        (os, "getpid", lambda process: process.main.pid),
        (os, "kill", _signal),
        (os, "killpg", _signal),
        (socket, "gethostname", lambda process: process.machine.name),
        (shutil, "which", lambda process, name, **_: f"/usr/bin/{name}" if name in process.machine.programs else None),
        (uuid, "uuid4", lambda process: uuid.UUID(int=next(process.scheduler.counter) << 80)),
        (secrets, "token_hex", lambda process, size=32: f"{next(process.scheduler.counter):0{2 * size}x}"),
        (subprocess.Popen, "__init__", _refuse),
        (socket.socket, "__init__", _refuse),
        (os, "fork", _refuse),
    ):
        _simulate(owner, name, simulated)
