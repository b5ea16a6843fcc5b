"""One run at a time holds a node or a cluster. The rules are the same wherever the hold is stored.

The store only compares: it lets in the holder, or a run that names the very hold that it takes over. Whether a holder
has died is judged where runs live, on the machine that runs Ansible.
"""

from __future__ import annotations

import time
from collections.abc import Callable, Mapping
from dataclasses import asdict, dataclass, replace
from datetime import datetime, timezone
from enum import Enum
from typing import Any, TypeVar

from . import times
from .errors import Refusal
from .processes import Life, Process

Result = TypeVar("Result")

# A run whose process cannot be seen from here counts as dead after this much silence.
LEASE_SECONDS = 600
# Work that a run has left ends by its own time limits, of which an hour is the longest.
PATIENCE_SECONDS = 2 * 3600
POLL_SECONDS = 5


@dataclass(frozen=True)
class Run:
    """One process of ansible-playbook."""

    id: str
    # For people: `site, run by alice@admin1 (process 4711)`.
    title: str
    process: Process
    # The tokens of the holds whose runs it has found dead.
    takes_over: tuple[str, ...] = ()

    @classmethod
    def of(cls, values: Mapping[str, Any]) -> Run:
        return cls(values["id"], values["title"], Process(**values["process"]), tuple(values["takes_over"]))

    def taking_over(self, hold: Hold) -> Run:
        return replace(self, takes_over=(*self.takes_over, hold.token))


@dataclass(frozen=True)
class Hold:
    """Times are in seconds since 1970."""

    run: Run
    since: float
    # The last sign that the run lived.
    renewed: float
    until: float

    @classmethod
    def of(cls, values: Mapping[str, Any]) -> Hold:
        return cls(Run.of(values["run"]), float(values["since"]), float(values["renewed"]), float(values["until"]))

    @property
    def token(self) -> str:
        """It changes with each renewal, so a run that wakes up at the last moment keeps its hold."""
        return f"{self.run.id} {self.renewed!r}"

    def __str__(self) -> str:
        return f"{self.run.title}, since {times.iso(datetime.fromtimestamp(self.since, timezone.utc))}"


class Held(Refusal):
    """Another run has the subject, or work that one started has yet to end. Records of 1.2.0 name no holder."""

    def __init__(self, subject: str, hold: Hold | None, now: float, work: str = "") -> None:
        self.subject, self.hold, self.now, self.work = subject, hold, now, work
        super().__init__(f"{self.cause} This run leaves it alone. Run again once that has ended.")

    @property
    def cause(self) -> str:
        held = f"{self.subject} is held by {self.hold or 'an earlier run'}."
        return f"{held} Its work is under way: {self.work}." if self.work else held

    def as_dict(self) -> dict[str, Any]:
        return {"subject": self.subject, "hold": self.hold and asdict(self.hold), "now": self.now, "work": self.work}

    @classmethod
    def of(cls, values: Mapping[str, Any]) -> Held:
        return cls(values["subject"], values["hold"] and Hold.of(values["hold"]), values["now"], values["work"])


class Lost(Refusal):
    """The run was silent for so long that another took it for dead."""

    def __init__(self, subject: str, hold: Hold | None) -> None:
        successor = f"It is now held by {hold}." if hold else "Another run has taken it over and ended."
        super().__init__(f"{subject} is no longer held by this run, which changes nothing more there. {successor}")


def take(subject: str, found: Hold | None, run: Run, now: float, work: str = "", lease: float = LEASE_SECONDS) -> Hold:
    """The hold to store in place of `found`. `work` is what an earlier holder has started and is not over."""
    if found and found.run.id == run.id:
        return replace(found, renewed=now, until=max(found.until, now + lease))
    if work or (found and found.token not in run.takes_over):
        raise Held(subject, found, now, work)
    return Hold(replace(run, takes_over=()), now, now, now + lease)


def renew(subject: str, found: Hold | None, run: Run, now: float, lease: float = LEASE_SECONDS) -> Hold:
    """Comes before each step that disturbs something or gives something back."""
    if not found or found.run.id != run.id:
        raise Lost(subject, found)
    return take(subject, found, run, now, lease=lease)


class Verdict(Enum):
    LEAVE = "leave"
    WAIT = "wait"
    TAKE_OVER = "take over"


def judge(held: Held, first_seen: Held | None = None) -> Verdict:
    """`first_seen` is how this run found the subject when it began to wait."""
    if not (hold := held.hold):
        return Verdict.WAIT
    life = hold.run.process.life()
    has_renewed = bool(first_seen and first_seen.hold and first_seen.hold.token != hold.token)
    if life is Life.RUNS or (life is Life.UNKNOWN and has_renewed):
        return Verdict.LEAVE
    is_dead = life is Life.ENDED or held.now >= hold.until
    return Verdict.TAKE_OVER if is_dead and not held.work else Verdict.WAIT


def waiting_for(held: Held) -> str:
    if held.work or not held.hold:
        return f"{held.cause} This run waits for that."
    left = max(0, held.hold.until - held.now)
    return f"{held.cause} It is taken over unless that run shows within {left:.0f} seconds that it lives."


def in_turn(attempt: Callable[[Run], Result], run: Run, patience: float, say: Callable[[str], None]) -> Result:
    """Repeats an attempt that raises Held while the holder may be dead. A holder that lives ends it."""
    deadline, first_seen = time.monotonic() + patience, None
    while True:
        try:
            return attempt(run)
        except Held as held:
            verdict = judge(held, first_seen)
            if verdict is Verdict.TAKE_OVER and held.hold and held.hold.token not in run.takes_over:
                run = run.taking_over(held.hold)
                continue
            if verdict is Verdict.LEAVE or time.monotonic() >= deadline:
                raise
            if not first_seen:
                first_seen = held
                say(waiting_for(held))
        time.sleep(POLL_SECONDS)
