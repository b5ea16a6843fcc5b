"""What a simulated process sees of its machine: a folder for its files, other processes, the clock and chance.

`install` patches the standard library for good, so the simulation has a Python process to itself.
"""

from __future__ import annotations

import builtins
import contextlib
import fcntl
import functools
import io
import os
import re
import secrets
import shutil
import socket
import subprocess
import sysconfig
import tempfile
import time
import uuid
from pathlib import Path

from .scheduler import START, Unknown, current

ONE_PATH = "open stat lstat access mkdir rmdir unlink remove scandir listdir chmod utime readlink statvfs listxattr"
BOOT_ID = "/proc/sys/kernel/random/boot_id"


class Machine:
    def __init__(self, world, name):
        self.world, self.name, self.root = world, name, f"{world.folder}/{name}"
        self.boots, self.is_up = 0, True
        # Functions by program. Each takes the arguments, and returns the output or raises `Exit`.
        self.programs = {}
        self._is_made = False

    def _make(self):
        self._is_made = True
        for folder in ("tmp", "proc", "run/systemd/system"):
            os.makedirs(f"{self.root}/{folder}", exist_ok=True)

    def _proc_file(self, path):
        """The text of the few files in /proc that are known, or None."""
        if path == BOOT_ID:
            return f"{self.name}-boot-{self.boots}\n"
        found = re.fullmatch(r"/proc/(\d+)/stat", path)
        process = found and self.world.scheduler.living.get(int(found[1]))
        if process and process.alive and process.machine is self:
            return f"{process.pid} (python3) S {'0 ' * 18}{process.pid}7 0\n"
        return None

    def real_path(self, path):
        if not self._is_made:
            self._make()
        if path.startswith("/proc/") and (text := self._proc_file(path)):
            Path(self.root, "shown").write_text(text)
            return f"{self.root}/shown"
        return self.root + path

    def has_file(self, path):
        return os.path.exists(self.root + path)

    def processes(self):
        return [process for process in self.world.scheduler.living.values() if process.machine is self]

    def go_down(self):
        self.is_up, self.boots = False, self.boots + 1
        for process in self.processes():
            self.world.scheduler.kill(process)
        shutil.rmtree(f"{self.root}/run", ignore_errors=True)
        self._is_made = False


def _simulate(owner, name, simulated):
    """`simulated` gets the calling process first."""
    real = getattr(owner, name)

    def either(*arguments, **options):
        process = current()
        return simulated(process, *arguments, **options) if process else real(*arguments, **options)

    setattr(owner, name, either)


def _redirect_files(real_folders):
    def moved(process, path):
        text = path if isinstance(path, int) else os.fspath(path)
        if not process.machine or not isinstance(text, str):
            return path
        process.check_alive()
        return process.machine.real_path(text) if text.startswith("/") and not text.startswith(real_folders) else path

    def with_paths(real, count):
        return lambda process, *given, **options: real(
            *(moved(process, path) for path in given[:count]), *given[count:], **options
        )

    def open_file(process, path, *rest, real=io.open, **options):
        process.files.append(real(moved(process, path), *rest, **options))
        return process.files[-1]

    for name in ONE_PATH.split():
        _simulate(os, name, with_paths(getattr(os, name), 1))
    for name in ("replace", "rename", "link", "symlink"):
        _simulate(os, name, with_paths(getattr(os, name), 2))
    for owner in (io, builtins):
        _simulate(owner, "open", open_file)
    for name in ("fsync", "chown"):
        _simulate(os, name, lambda *_: None)
    readlink = os.readlink
    _simulate(os, "readlink", lambda _, path: "pid:[1]" if path == "/proc/self/ns/pid" else readlink(path))


def _signal(process, pid, number):
    target = process.scheduler.living.get(pid)
    if not (target and target.alive and target.machine is process.machine):
        raise ProcessLookupError(pid)
    if number:
        process.scheduler.kill(target)


def _flock(process, file, operation, real=fcntl.flock):
    """A lock that blocked would stop every process."""
    while True:
        try:
            return real(file, operation | fcntl.LOCK_NB)
        except BlockingIOError:
            if operation & fcntl.LOCK_NB:
                raise
        process.scheduler.sleep(0.5)


def _sleep(process, seconds):
    if seconds and process.run:
        process.run.pauses += 1
    process.scheduler.sleep(seconds)


def _refuse(_, *arguments, **__):
    raise Unknown(f"A simulated process must not reach the real machine: {arguments}")


def install(*real_folders):
    """Only Python's own folders and `real_folders` are the same on every machine."""
    python = (sysconfig.get_path(name) for name in ("stdlib", "purelib", "platlib"))
    _redirect_files(
        tuple({str(form) for folder in (*python, *real_folders) for form in (folder, Path(folder).resolve())})
    )
    tempfile.tempdir = "/tmp"
    # Before Python 3.12 all objects share the lock of a cached_property, which a sleeping process would keep.
    functools.RLock = contextlib.nullcontext
    for owner, name, simulated in (
        (time, "time", lambda process: process.scheduler.now),
        (time, "monotonic", lambda process: process.scheduler.now - START),
        (time, "sleep", _sleep),
        (os, "getpid", lambda process: process.main.pid),
        (os, "geteuid", lambda _: 0),
        (os, "kill", _signal),
        (os, "killpg", _signal),
        (fcntl, "flock", _flock),
        (socket, "gethostname", lambda process: process.machine.name),
        (shutil, "which", lambda process, name, **_: f"/usr/bin/{name}" if name in process.machine.programs else None),
        (uuid, "uuid4", lambda process: uuid.UUID(int=next(process.scheduler.counter) << 80)),
        (secrets, "token_hex", lambda process, size=32: f"{next(process.scheduler.counter):0{2 * size}x}"),
        (subprocess.Popen, "__init__", _refuse),
        (socket.socket, "__init__", _refuse),
        (os, "fork", _refuse),
    ):
        _simulate(owner, name, simulated)
