"""What the health check remembers: its drain, and which kernel messages are old."""

from __future__ import annotations

import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass, replace
from pathlib import Path

from .._host import locks, stored
from .._host.errors import FleetError
from .._host.host import Host
from .._nvidia.health.settings import CLOCK_SKEW_SECONDS, Settings

PATH = Path("/var/lib/gpufleet/health.json")
FORMAT = 1
KINDS = {
    "repaired_at": stored.NUMBER,
    "handled_at": stored.NUMBER,
    "drained_for": stored.TEXT_OR_NULL,
    "tasks": stored.LIST,
    "awaits_resume": stored.FLAG,
}


@dataclass(frozen=True)
class State:
    # Seconds since 1970. Earlier messages no longer count.
    repaired_at: float = 0
    # Earlier messages are still reported, and cause no new drain.
    handled_at: float = 0
    # Why the check drained the host, until it has seen it in service again.
    drained_for: str | None = None
    # The ECS tasks that the host had then. Any other shows that it is in service again.
    tasks: tuple[str, ...] = ()
    # The host was unhealthy and drained, by the check or by a person, and has not been seen in service since.
    awaits_resume: bool = False

    def resumed(self) -> State:
        """When the resume came is unknown, so what was logged since the last check of the drain stays new."""
        return State(self.handled_at, self.handled_at)

    def has_new_task(self, tasks: Iterable[str]) -> bool:
        return not set(tasks) <= set(self.tasks)

    def for_reports(self, settings: Settings) -> Settings:
        return _since(settings, self.repaired_at)

    def for_drains(self, settings: Settings) -> Settings:
        return _since(self.for_reports(settings), self.handled_at)


def _since(settings: Settings, moment: float) -> Settings:
    # After the clock was set back, it would hide new faults.
    ahead = moment > time.time() + CLOCK_SKEW_SECONDS
    return settings if ahead else replace(settings, repaired_at=max(settings.repaired_at, moment))


def load(host: Host) -> State:
    if not (values := stored.load(host, PATH, FORMAT, KINDS, "The role gpu_health writes it anew.")):
        return State()
    values["tasks"] = tuple(values["tasks"])
    return State(**{key: values[key] for key in KINDS})


def load_or_default(host: Host) -> State:
    """A damaged file must not keep an unhealthy host in service. Without it, all of this boot's messages count."""
    try:
        return load(host)
    except stored.Damaged:
        return State()


def save(host: Host, state: State) -> None:
    if state != load_or_default(host):
        stored.save(host, PATH, FORMAT, asdict(state))


@contextmanager
def changing(host: Host, timeout: float = 120) -> Iterator[State]:
    """The timer, prologs and playbooks take turns."""
    with locks.holding(host, "health", timeout) as had:
        if not had:
            raise FleetError(f"Another health check has not ended within {timeout:g} seconds.")
        yield load_or_default(host)
