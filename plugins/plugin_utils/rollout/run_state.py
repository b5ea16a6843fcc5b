"""What a run remembers between its rounds. It ends with the run: all that must last is on hosts and in schedulers."""

from __future__ import annotations

import json
from dataclasses import asdict, dataclass, field
from typing import Any

DONE = "done"


@dataclass
class Pool:
    scheduler: str
    cluster: str
    region: str = ""
    # The hosts on which Slurm's commands can run, the best first.
    voices: list[str] = field(default_factory=list)
    has_answered: bool = False
    misses: int = 0
    silent_since: float | None = None
    problem: str = ""


@dataclass
class Upgrade:
    """Of one host."""

    # From its plan.
    work: bool = False
    cards: str = ""
    # The cards with their new driver. Each kind needs a canary.
    kind: str = ""
    change: str = ""
    planned_at: float | None = None
    # From its maintenance record.
    phase: str = "none"
    run: str = ""
    # This run has seen the change under way, so its end is this run's news.
    watched: bool = False
    starts: int = 0
    started_at: float | None = None
    # It stands in for a drain where there is no scheduler.
    taken: bool = False
    # Work that no scheduler knows of was found on it.
    retry_at: float = 0
    troubled_since: float | None = None
    # Plan it again once it is back in service.
    again: bool = False


@dataclass
class HoldState:
    """What this run knows of the hold on one host."""

    # When it last asked for the hold and got it. None while it does not have it.
    renewed_at: float | None = None
    # Why it did not get it: who has it, or what else went wrong.
    holder: str = ""
    problem: str = ""
    # For a drain: another run that may still be changing the host.
    contender: str = ""

    @property
    def refusal(self) -> str:
        return self.holder or self.problem or "Another run has taken it over."


@dataclass
class HostProgress:
    name: str
    # Both are empty without a scheduler.
    pool: str = ""
    node: str = ""
    stage: str = ""
    since: float = 0
    outcome: str = ""
    note: str = ""
    # Makes the playbook fail.
    failed: bool = False
    out_since: float | None = None
    seconds_out: float = 0
    silent_since: float | None = None
    faults: list[str] = field(default_factory=list)
    # Its own health check drained it, which ECS does not show.
    self_drained: bool = False
    upgrade: Upgrade = field(default_factory=Upgrade)
    hold: HoldState = field(default_factory=HoldState)

    def move(self, stage: str, now: float) -> None:
        if stage != self.stage:
            self.stage, self.since = stage, now

    def end(self, outcome: str, note: str = "", failed: bool = False) -> None:
        self.stage, self.outcome, self.note, self.failed = DONE, outcome, note, failed


@dataclass
class RunState:
    job: str
    run: str
    settings: dict[str, Any]
    began: float
    hosts: dict[str, HostProgress] = field(default_factory=dict)
    pools: dict[str, Pool] = field(default_factory=dict)
    # Each host's Slurm controller in the inventory.
    controllers: dict[str, str] = field(default_factory=dict)
    rounds: int = 0
    # Why the run was given up.
    stopped: str = ""
    stuck_since: float | None = None
    # What the last round came to, and since when that has been so.
    state: str = ""
    state_since: float = 0
    # Warnings that were given.
    said: list[str] = field(default_factory=list)

    def dumps(self) -> str:
        return json.dumps(asdict(self))

    @classmethod
    def loads(cls, text: str) -> RunState:
        values = json.loads(text)
        hosts = {
            name: HostProgress(**{**each, "upgrade": Upgrade(**each["upgrade"]), "hold": HoldState(**each["hold"])})
            for name, each in values["hosts"].items()
        }
        return cls(**{**values, "hosts": hosts, "pools": {key: Pool(**each) for key, each in values["pools"].items()}})
