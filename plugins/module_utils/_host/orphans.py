"""A command outlives a killed run, so that dpkg is never cut short. The next run must not start it a second time."""

from __future__ import annotations

import contextlib
import os
import signal
import time
from collections.abc import Iterator
from pathlib import Path

from . import commands, files, processes


def _outwait(trace: Path) -> None:
    with contextlib.suppress(ValueError, ProcessLookupError):
        pid, birth, deadline = files.peek(trace).split()
        if commands.wait_for(
            lambda: pid if processes.birth(pid) == birth else None, float(deadline) - time.monotonic()
        ):
            os.killpg(int(pid), signal.SIGKILL)


@contextlib.contextmanager
def awaited(trace: Path) -> Iterator[None]:
    """First gives the command that an earlier run left the rest of its time. `trace` must not outlive a reboot."""

    def note(pid: int, timeout: float) -> None:
        with contextlib.suppress(OSError):
            trace.write_text(f"{pid} {processes.birth(pid)} {time.monotonic() + timeout}")

    _outwait(trace)
    commands.WATCHERS.append(note)
    try:
        yield
    finally:
        commands.WATCHERS.remove(note)
