"""Where one host stands in a rolling upgrade. Its record and its drain say so, whichever run made them."""

from __future__ import annotations

from dataclasses import dataclass

from ...module_utils._schedulers.model import UPGRADE, NodeStatus
from .run_state import DONE, HostProgress
from .tick import Tick

# Phases of the maintenance record in which the host must stay out.
OPEN = ("working", "rebooting", "interrupted")
# The first four are named after what the host is asked.
PLACE, STATUS, PLAN, CLOSE = "place", "status", "plan", "close"
PENDING, CHANGING, RELEASE, MARK = "pending", "changing", "release", "mark"

UPGRADED, THERE, DRAINING, NOT_YET = "upgraded", "already there", "still draining", "not yet"
ROLLED_BACK, LEFT_DRAINED, NOT_UPGRADED = "rolled back", "left drained", "not upgraded"
UNREACHABLE, GONE = "unreachable", "gone"

# It starts the reason of a drain that only a proved upgrade or a person may end.
LEFT = f"{LEFT_DRAINED}: "
# Seconds between tries on a busy host, or of an order that fails.
RETRY_AFTER = 20
# A plan this old is made again before a drain, which may last for days.
FRESH_SECONDS = 120


def is_marked(seen: NodeStatus) -> bool:
    return seen.owner == UPGRADE and seen.reason.startswith(LEFT)


def is_ending(now: Tick) -> bool:
    """The run takes and starts nothing more."""
    ledger = now.ledger
    return bool(ledger.stopped) or now.now - ledger.began >= ledger.settings["timeout"]


@dataclass
class Course:
    round: Tick
    host: HostProgress

    @property
    def seen(self) -> NodeStatus | None:
        host = self.host
        if host.pool:
            return self.round.seen.get(host.pool, {}).get(host.node)
        return NodeStatus(host.name, host.upgrade.taken, UPGRADE * host.upgrade.taken)

    @property
    def has_fresh_plan(self) -> bool:
        planned_at = self.host.upgrade.planned_at
        return planned_at is not None and self.round.now - planned_at <= FRESH_SECONDS

    def move(self, stage: str) -> None:
        self.host.move(stage, self.round.now)

    def settle(self, outcome: str, note: str = "", failed: bool = False, stage: str = RELEASE) -> None:
        host = self.host
        host.outcome, host.note, host.failed = outcome, note, failed
        self.move(stage)

    def fail_change(self, outcome: str, note: str, stage: str) -> None:
        ledger, kind = self.round.ledger, self.host.upgrade.kind
        if not any(each.upgrade.kind == kind and is_proof(each) for each in self.round.hosts):
            ledger.stopped = ledger.stopped or f"The canary {self.host.name} failed, so the rollout was stopped."
        self.settle(outcome, note, True, stage)

    def leave(self) -> None:
        memory = self.host.upgrade
        self.move(PLAN if memory.again and not is_ending(self.round) else DONE)
        memory.again = False

    def reason(self) -> str:
        return (self.host.upgrade.change or "driver upgrade").replace(" -> ", " to ")[:200]


def is_proof(host: HostProgress) -> bool:
    """That its kind of card works with the new version."""
    return host.outcome in (UPGRADED, THERE) and not host.faults and host.upgrade.phase != "broken"
