"""What a host's answers mean for its way through an upgrade."""

from __future__ import annotations

from ...module_utils._schedulers.model import Membership
from .host_state import (
    CHANGING,
    CLOSE,
    LEFT_DRAINED,
    MARK,
    NOT_UPGRADED,
    NOT_YET,
    OPEN,
    PENDING,
    PLACE,
    PLAN,
    RELEASE,
    RETRY_AFTER,
    ROLLED_BACK,
    STATUS,
    THERE,
    UNREACHABLE,
    UPGRADED,
    Course,
    is_ending,
)
from .run_state import DONE
from .tick import Reply, problem, seat

# Seconds for a change to show in the record.
START_GRACE = 20


def _change(plan: Reply) -> str:
    changes = []
    for part in ("driver", "kernel_module", "toolkit"):
        old, new = plan.get(f"{part}_from"), plan.get(f"{part}_to")
        if new and old != new:
            changes.append(f"{part.replace('_', ' ')} {old or 'none'} -> {new}")
    return ", ".join(changes)


def take_plan(course: Course, plan: Reply) -> None:
    if problem(plan):
        return
    host, memory = course.host, course.host.upgrade
    memory.work, memory.planned_at, host.faults = plan["work"], course.round.now, plan["faults"]
    # One kernel module proves nothing of the other.
    driver = f"{plan['driver_to']} {plan.get('kernel_module_to', '')}".strip()
    memory.cards, memory.kind = plan["kind"], f"{plan['kind']} (driver {driver})"
    if memory.work:
        memory.change = _change(plan) or "; ".join(plan["changes"])


def follow_plan(course: Course, refusal: str) -> None:
    """The one that was last taken."""
    host, memory = course.host, course.host.upgrade
    if refusal:
        course.settle(NOT_UPGRADED, refusal, True)
    elif not memory.work:
        course.settle(UPGRADED if memory.watched or host.outcome == UPGRADED else THERE)
    elif memory.watched and host.outcome != UPGRADED:
        course.fail_change(ROLLED_BACK, "Another run saw its change fail, and has the cause.", RELEASE)
    elif host.faults and memory.phase != "broken":
        course.settle(NOT_UPGRADED, f"It is sick already, so no change could be proved. {' '.join(host.faults)}", True)
    else:
        memory.watched = False
        course.settle("", stage=PENDING)


def hear_status(course: Course, status: Reply) -> None:
    host, memory, now = course.host, course.host.upgrade, course.round.now
    phase, run, message = status["phase"], status.get("run") or "", status.get("message") or ""
    starting = memory.started_at is not None and now - memory.started_at < START_GRACE
    if starting and (phase, run) == (memory.phase, memory.run):
        return
    memory.phase, memory.run, memory.started_at = phase, run, None
    mine = run == course.round.ledger.run
    news = mine or memory.watched
    if phase in OPEN:
        memory.watched = memory.taken = True
        course.settle("", status.get("step") or phase, stage=CHANGING)
    elif phase == "upgraded":
        # Another run may have had another version in mind.
        memory.again, memory.watched, host.faults = not mine, False, []
        memory.change = memory.change or _change(status)
        course.settle(UPGRADED)
    elif phase == "rolled_back" and news:
        course.fail_change(ROLLED_BACK, message, RELEASE)
    elif phase == "broken" and news:
        course.fail_change(LEFT_DRAINED, message, MARK)
    elif phase == "blocked" and news:
        course.settle(NOT_UPGRADED, message, True)
    elif phase in ("rolled_back", "blocked"):
        memory.again = True
        course.settle(NOT_YET)
    elif is_ending(course.round) and host.failed:
        course.move(RELEASE)
    elif is_ending(course.round) and not memory.watched:
        course.settle(NOT_YET, message or host.note)
    elif phase == "busy" and memory.work:
        memory.retry_at, memory.starts, memory.watched, memory.taken = now + RETRY_AFTER, 0, False, False
        course.settle("", message, stage=PENDING)
    else:
        memory.watched &= phase == "none"
        course.move(PLAN)


def _hear_nothing(course: Course, cause: str) -> None:
    host, now = course.host, course.round.now
    host.silent_since = now if host.silent_since is None else host.silent_since
    if host.stage == CHANGING:
        host.note = "does not answer; it may be rebooting"
        if now - host.silent_since > course.round.ledger.settings["reboot_timeout"]:
            course.fail_change(LEFT_DRAINED, f"It stopped answering during the change. {cause}", MARK)
    elif host.stage == CLOSE:
        # The next run closes it.
        host.stage = DONE
    elif host.stage != PLACE:
        course.settle(UNREACHABLE, cause, True, RELEASE)
        host.upgrade.phase = "none"


def hear(course: Course, action: str, reply: Reply) -> None:
    host = course.host
    if reply.get("unreachable") or (problem(reply) and action != PLAN):
        return _hear_nothing(course, problem(reply))
    host.silent_since = None
    if action == PLACE:
        seat(course.round.ledger, host, Membership(**reply["place"]))
        course.settle("", stage=STATUS)
    elif action == STATUS:
        hear_status(course, reply)
    elif action == PLAN:
        take_plan(course, reply)
        follow_plan(course, problem(reply))
    elif action == CLOSE:
        host.upgrade.phase, host.upgrade.run = "none", ""
        course.leave()
    return None
