"""External commands and waits, each with a time limit."""

from __future__ import annotations

import contextlib
import os
import shlex
import shutil
import signal
import subprocess
import tempfile
import threading
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass

from .errors import FleetError

# sudo's PATH may lack these.
USUAL_FOLDERS = ("/usr/local/sbin", "/usr/local/bin", "/usr/sbin", "/usr/bin", "/sbin", "/bin", "/opt/slurm/bin")
# Each is told the process id and the time limit of a command that has started.
WATCHERS: list[Callable[[int, float], None]] = []


@dataclass(frozen=True)
class Result:
    argv: tuple[str, ...]
    code: int
    out: str
    err: str
    timed_out: bool = False

    @property
    def ok(self) -> bool:
        return self.code == 0

    @property
    def said(self) -> str:
        return "\n".join(f"{self.out.strip()}\n{self.err}".strip().splitlines()[-15:])

    def checked(self) -> str:
        if not self.ok:
            raise FleetError(f"`{shlex.join(self.argv)}` failed: {self.said}")
        return self.out


def which(program: str) -> str | None:
    return shutil.which(program, path=os.pathsep.join([os.environ.get("PATH", ""), *USUAL_FOLDERS]))


def run(
    *argv: str,
    timeout: float = 60,
    stdin: str = "",
    env: Mapping[str, str | None] | None = None,
    cwd: str | None = None,
) -> Result:
    """Run a program without a shell. A None in `env` removes that variable."""
    program = which(argv[0])
    if not program:
        return Result(argv, 127, "", f"{argv[0]} is not installed")
    environment = {
        key: value for key, value in {**os.environ, "LC_ALL": "C", **(env or {})}.items() if value is not None
    }
    # Files, not pipes: a process stuck in the GPU driver survives SIGKILL and would hold a pipe open for ever.
    with tempfile.TemporaryFile() as given, tempfile.TemporaryFile() as out, tempfile.TemporaryFile() as err:
        given.write(stdin.encode())
        given.seek(0)
        try:
            process = subprocess.Popen(
                [program, *argv[1:]],
                stdin=given,
                stdout=out,
                stderr=err,
                env=environment,
                cwd=cwd,
                start_new_session=True,
            )
        except OSError as error:
            return Result(argv, 126, "", f"{program} cannot be run: {error.strerror}")
        for watcher in WATCHERS:
            watcher(process.pid, timeout)
        # wait(timeout) polls, and so sees the end of a short command up to twice as late.
        waiter = threading.Thread(target=process.wait, daemon=True)
        waiter.start()
        waiter.join(timeout)
        if (code := process.returncode) is None:
            with contextlib.suppress(OSError):
                os.killpg(process.pid, signal.SIGKILL)
            waiter.join(2)
            return Result(argv, 124, "", f"no answer within {timeout:g} seconds", timed_out=True)
        out.seek(0)
        err.seek(0)
        return Result(argv, code, out.read().decode(errors="replace"), err.read().decode(errors="replace"))


def wait_for(obstacle: Callable[[], str | None], timeout: float, interval: float = 1, slowest: float = 0) -> str | None:
    """Ask until nothing is in the way, ever less often down to `slowest`. Returns what still was at the end."""
    deadline = time.monotonic() + timeout
    while (found := obstacle()) and time.monotonic() < deadline:
        time.sleep(max(0, min(interval, deadline - time.monotonic())))
        interval = max(interval, min(interval * 1.3, slowest))
    return found
