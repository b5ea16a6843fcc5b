"""What a command costs."""

from __future__ import annotations

import os
import shlex
import statistics
import subprocess
import tempfile
import time
from collections.abc import Callable, Sequence
from dataclasses import astuple, dataclass
from pathlib import Path

from lab.shell import LabError


@dataclass(frozen=True)
class Cost:
    seconds: float
    # Of the command and its children, which leaves out the nodes and the cloud.
    cpu_seconds: float
    # Of the largest of those processes.
    peak_mb: float

    def per(self, hosts: int) -> Cost:
        return Cost(*(value / hosts for value in astuple(self)))


def of(argv: Sequence[str | Path], limit: int = 3600) -> tuple[Cost, str]:
    """The cost, and what the command printed."""
    words = ["timeout", str(limit), *map(str, argv)]
    with tempfile.TemporaryFile("w+") as output:
        started = time.monotonic()
        process = subprocess.Popen(words, stdin=subprocess.DEVNULL, stdout=output, stderr=output)
        _, status, usage = os.wait4(process.pid, 0)
        cost = Cost(time.monotonic() - started, usage.ru_utime + usage.ru_stime, usage.ru_maxrss * 1024 / 1e6)
        process.returncode = os.waitstatus_to_exitcode(status)
        output.seek(0)
        said = output.read()
    if process.returncode:
        raise LabError(f"`{shlex.join(words)}` exited {process.returncode}:\n{said[-3000:]}")
    return cost, said


def _median(costs: Sequence[Cost]) -> Cost:
    return Cost(*map(statistics.median, zip(*map(astuple, costs), strict=True)))


def in_turns(ours: Callable[[], Cost], baseline: Callable[[], Cost], turns: int) -> tuple[Cost, Cost]:
    """Medians. Taking turns spreads the machine's other work over both."""
    first, second = zip(*[(ours(), baseline()) for _ in range(turns)], strict=True)
    return _median(first), _median(second)
