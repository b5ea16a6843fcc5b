"""Tells whether a process still runs, also after its id has gone to another."""

from __future__ import annotations

import os
import socket
from dataclasses import dataclass
from enum import Enum

from . import files


class Life(Enum):
    RUNS = "runs"
    ENDED = "ended"
    UNKNOWN = "unknown"


def birth(pid: int | str) -> str:
    """Tells a process from a later one with its id. Empty once it has ended."""
    fields = files.peek(f"/proc/{pid}/stat").rpartition(")")[2].split()
    return fields[19] if fields and fields[0] != "Z" else ""


def describe(pid: int) -> str:
    return f"{files.peek(f'/proc/{pid}/comm') or 'a program'} (process {pid})"


def _id_space() -> str:
    """Names the boot and the container in which this process sees ids. Empty without Linux's /proc."""
    try:
        namespace = os.readlink("/proc/self/ns/pid")
    except OSError:
        return ""
    return f"{socket.gethostname()} {files.peek('/proc/sys/kernel/random/boot_id')} {namespace}"


@dataclass(frozen=True)
class Process:
    id_space: str
    pid: int
    birth: str

    @classmethod
    def of(cls, pid: int) -> Process:
        return cls(_id_space(), pid, birth(pid))

    def life(self) -> Life:
        if not self.birth or self.id_space != _id_space():
            return Life.UNKNOWN
        if files.peek(f"/proc/{self.pid}/stat"):
            return Life.RUNS if birth(self.pid) == self.birth else Life.ENDED
        try:
            os.kill(self.pid, 0)
        except ProcessLookupError:
            return Life.ENDED
        except PermissionError:
            pass
        # The mount option hidepid hides other users' processes.
        return Life.UNKNOWN
