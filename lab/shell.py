"""Commands and progress lines."""

from __future__ import annotations

import fcntl
import shlex
import subprocess
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path


class LabError(Exception):
    pass


def run(*argv: str | Path, stdin: str = "", cwd: Path | None = None, timeout: int = 900) -> str:
    words = [str(word) for word in argv]
    done = subprocess.run(words, input=stdin, cwd=cwd, timeout=timeout, capture_output=True, text=True, check=False)
    if done.returncode:
        raise LabError(f"`{shlex.join(words)}` exited {done.returncode}:\n{(done.stdout + done.stderr)[-3000:]}")
    return done.stdout


@contextmanager
def locked(path: Path) -> Iterator[None]:
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        yield


@contextmanager
def step(title: str) -> Iterator[None]:
    print(f"==> {title}", flush=True)
    started = time.monotonic()
    yield
    print(f"    took {time.monotonic() - started:.0f} s", flush=True)
