"""An upgrade holds a host from before its drain until its record is closed, and leaves other runs' hosts alone."""

from __future__ import annotations

from ...module_utils._schedulers.model import OTHER, UPGRADE, NodeStatus
from . import holds
from .host_state import (
    CHANGING,
    LEFT_DRAINED,
    MARK,
    NOT_UPGRADED,
    NOT_YET,
    PENDING,
    PLAN,
    RELEASE,
    RETRY_AFTER,
    STATUS,
    UNREACHABLE,
    Course,
    is_ending,
    is_marked,
)
from .run_state import DONE, HostProgress
from .tick import Tick


def _has_upgrade_drain(host: HostProgress, seen: NodeStatus) -> bool:
    return bool(host.pool) and seen.owner == UPGRADE and not is_marked(seen)


def is_needed(course: Course, seen: NodeStatus) -> bool:
    """Whether the host's next step changes it or its drain. Those of a wave ask for themselves."""
    host = course.host
    if host.stage == PENDING:
        return _has_upgrade_drain(host, seen)
    if host.stage == RELEASE:
        is_kept = seen.owner == OTHER and bool(seen.kept)
        return _has_upgrade_drain(host, seen) or is_kept or host.upgrade.phase != "none"
    if host.stage == CHANGING:
        # Any run may watch a change, and drain a node again that someone resumed during one.
        return host.upgrade.phase == "interrupted" and bool(seen.owner) and host.silent_since is None
    return host.stage == MARK and host.silent_since is None


def ask_for_wave(course: Course) -> None:
    host, now = course.host, course.round
    now.hold_requests[host.name] = holds.TAKEN
    # The plan saves a round, but would only be in the way of a run that is known to be at work there.
    if not (course.has_fresh_plan or host.hold.holder):
        course.move(PLAN)
        now.calls[host.name] = PLAN


def wait(course: Course, seen: NodeStatus) -> None:
    """For a host whose next step needs the hold."""
    host, now = course.host, course.round
    # No order can take effect meanwhile.
    host.since = now.now
    if not holds.was_just_refused(now, host) or (host.hold.holder and not is_ending(now)):
        now.hold_requests[host.name] = holds.TAKEN
    elif not host.hold.holder:
        outcome = LEFT_DRAINED if seen.owner == UPGRADE else UNREACHABLE if host.silent_since else NOT_UPGRADED
        host.end(outcome, host.hold.refusal, failed=True)
    else:
        stands = host.outcome and (host.failed or not _has_upgrade_drain(host, seen))
        host.end(host.outcome if stands else NOT_YET, host.hold.holder, host.failed)


def _hear_refusal(course: Course) -> None:
    host, now, seen = course.host, course.round, course.seen
    if not now.hold_replies[host.name].get("unreachable"):
        host.silent_since = None
    else:
        host.silent_since = host.silent_since or now.now
        may_return = now.now - host.silent_since <= now.ledger.settings["reboot_timeout"]
        if may_return and seen and _has_upgrade_drain(host, seen):
            host.hold.holder = "It does not answer; it may be rebooting for another run."
    if host.stage not in (PENDING, PLAN):
        return
    host.upgrade.retry_at, host.upgrade.planned_at = now.now + RETRY_AFTER, None
    if host.hold.holder:
        course.settle("", host.hold.holder, stage=PENDING)
    else:
        course.settle(UNREACHABLE if host.silent_since else NOT_UPGRADED, host.hold.refusal, True)


def hear(course: Course) -> bool:
    """Whether the host's other answer of this round counts. A plan does not, if another run may have been at work."""
    host, now = course.host, course.round
    if holds.was_just_refused(now, host):
        _hear_refusal(course)
        return host.stage == CHANGING
    # A refusal clears the plan's time.
    is_untouched = host.stage == PENDING and host.upgrade.planned_at and course.seen and not course.seen.out
    if holds.was_just_taken(now, host) and not (host.name in now.replies or is_untouched):
        # What this run knows of the host is from before the last holder's work.
        host.silent_since = host.upgrade.planned_at = None
        course.move(STATUS)
    return True


def keep_or_give_back(now: Tick) -> None:
    for host in filter(holds.has, now.hosts):
        seen = Course(now, host).seen
        is_idle = host.stage == PENDING and seen is not None and not (seen.owner == UPGRADE or host.upgrade.taken)
        if (host.stage == DONE or (is_idle and now.all_answered)) and not now.concerns(host):
            now.hold_requests[host.name] = holds.RELEASED
    holds.renew_where_due(now, list(now.hosts))
