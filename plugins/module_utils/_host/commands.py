"""External commands and waits, each with a time limit."""

from __future__ import annotations

import contextlib
import io
import os
import shlex
import shutil
import signal
import subprocess
import tempfile
import threading
import time
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import IO

from .errors import FleetError

# sudo's PATH may lack these.
USUAL_FOLDERS = ("/usr/local/sbin", "/usr/local/bin", "/usr/sbin", "/usr/bin", "/sbin", "/bin", "/opt/slurm/bin")
# It is told the process id and the time limit of a command that has started.
Watcher = Callable[[int, float], None]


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

    def lines(self) -> list[str]:
        """For a program that ends every line, so that cut output is noticed."""
        if self.checked()[-1:] not in ("", "\n"):
            raise FleetError(f"The output of `{shlex.join(self.argv)}` is cut short, after {len(self.out)} characters.")
        return self.out.splitlines()


def which(program: str, path: str | None = None, root: Path = Path("/")) -> str | None:
    usual = (str(root / folder.lstrip("/")) for folder in USUAL_FOLDERS)
    return shutil.which(program, path=os.pathsep.join([path or os.environ.get("PATH", ""), *usual]))


def _scratch_file() -> IO[bytes]:
    """In memory, since many programs exit 0 when a full disk cuts their output. macOS has no such files."""
    with contextlib.suppress(AttributeError, OSError):
        return open(os.memfd_create("gpufleet"), "w+b", buffering=0)
    return tempfile.TemporaryFile(buffering=0)


def _has_room(file: IO[bytes], size: int) -> bool:
    """Whether the file can grow beyond `size`. If not, what was written to it may have been cut."""
    spare = bytes(io.DEFAULT_BUFFER_SIZE)
    try:
        return os.pwrite(file.fileno(), spare, size) == len(spare)
    except OSError:
        return False
    finally:
        file.truncate(size)


def _written(file: IO[bytes]) -> str | None:
    file.seek(0)
    data = file.read()
    return data.decode(errors="replace") if _has_room(file, len(data)) else None


def run(
    *argv: str,
    timeout: float = 60,
    stdin: str = "",
    env: Mapping[str, str | None] | None = None,
    cwd: str | None = None,
    watchers: Iterable[Watcher] = (),
    root: Path = Path("/"),
) -> Result:
    """Run a program without a shell. A None in `env` removes that variable."""
    program = which(argv[0], (env or {}).get("PATH"), root)
    if not program:
        return Result(argv, 127, "", f"{argv[0]} is not installed")
    merged = {**os.environ, "LC_ALL": "C", **(env or {})}
    environment = {key: value for key, value in merged.items() if value is not None}
    no_room = Result(argv, 125, "", "there is no room for its input or output. Free some memory, or space in /tmp")
    # Files, not pipes: a process stuck in the GPU driver survives SIGKILL and would hold a pipe open for ever, and
    # dpkg must be able to go on writing when this process is killed.
    with _scratch_file() as given, _scratch_file() as out, _scratch_file() as err:
        data = stdin.encode()
        if not _has_room(given, 0) or given.write(data) != len(data):
            return no_room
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
        for watcher in watchers:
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
        printed, complaints = _written(out), _written(err)
        return no_room if printed is None or complaints is None else Result(argv, code, printed, complaints)


def wait_for(obstacle: Callable[[], str | None], timeout: float, interval: float = 1, slowest: float = 0) -> str | None:
    """Polls until there is no obstacle, with pauses that grow up to `slowest`. Returns the one left at the timeout."""
    deadline = time.monotonic() + timeout
    while (found := obstacle()) and time.monotonic() < deadline:
        time.sleep(max(0, min(interval, deadline - time.monotonic())))
        interval = max(interval, min(interval * 1.3, slowest))
    return found
