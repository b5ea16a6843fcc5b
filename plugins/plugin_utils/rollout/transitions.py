"""The orders and calls that take a host from its stage of an upgrade to the next."""

from __future__ import annotations

from ...module_utils._schedulers.model import OTHER, UPGRADE, NodeStatus
from . import holds, ownership
from .host_state import (
    CHANGING,
    CLOSE,
    DRAINING,
    GONE,
    LEFT,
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
    STATUS,
    Course,
    is_ending,
    is_marked,
)
from .run_state import DONE, HostProgress

# Seconds for an order to take effect.
PATIENCE = 120
# One for the change, and one after each reboot on the way there and back, with some to spare.
MOST_STARTS = 6


def _back_in_service(host: HostProgress, now: float) -> None:
    host.seconds_out += 0 if host.out_since is None else now - host.out_since
    host.out_since = None


def _hold(course: Course, reason: str) -> None:
    course.host.upgrade.taken = True
    if course.host.pool:
        course.round.orders_for(course.host.pool).hold[course.host.node] = reason


def start(course: Course, seen: NodeStatus) -> None:
    """For a host that is out and empty. One that is only down, or not safe from scale-in, needs an order first."""
    host, memory = course.host, course.host.upgrade
    if not holds.has(host):
        ownership.ask_for_wave(course)
    elif not seen.owner:
        _hold(course, course.reason())
    elif seen.kept is False:
        course.round.orders_for(host.pool).keep.append(host.node)
    elif memory.starts < MOST_STARTS:
        memory.starts, memory.started_at, host.note = memory.starts + 1, course.round.now, "starting"
        host.out_since = course.round.now if host.out_since is None else host.out_since
        course.round.calls[host.name] = "change"
        course.move(CHANGING)
    elif memory.phase in OPEN:
        course.fail_change(LEFT_DRAINED, f"Its change was cut short {MOST_STARTS} times.", MARK)
    else:
        course.settle(NOT_UPGRADED, "Its change does not start. Its cause is in ~/.ansible_async there.", True)


def _pending(course: Course, seen: NodeStatus) -> None:
    host, memory, ledger, now = course.host, course.host.upgrade, course.round.ledger, course.round.now
    refusal = course.round.refusal_of(host)
    memory.troubled_since = (memory.troubled_since or now) if refusal else None
    if not seen.out and host.out_since is not None:
        _back_in_service(host, course.round.now)
        # A concurrent run may have upgraded it.
        memory.planned_at = None if host.pool else memory.planned_at
    if memory.troubled_since and now - memory.troubled_since > RETRY_AFTER:
        course.settle(NOT_UPGRADED, refusal, True)
    elif is_ending(course.round):
        host.note = f"It runs {seen.busy_with}." if seen.work else host.note
        if seen.owner != UPGRADE or is_marked(seen):
            course.settle(NOT_YET, host.note)
        elif ledger.settings["on_timeout"] == "keep_draining" and not ledger.stopped and host.pool:
            host.end(DRAINING, host.note)
        else:
            # A concurrent run may have started on it.
            course.move(STATUS)


def _awaits_restart(host: HostProgress) -> bool:
    """Its change has stopped half way, and only another start moves it on."""
    return host.upgrade.phase == "interrupted" and not host.upgrade.started_at and host.silent_since is None


def _changing(course: Course, seen: NodeStatus) -> None:
    memory = course.host.upgrade
    if not seen.owner and memory.phase in OPEN:
        _hold(course, course.reason())
    elif _awaits_restart(course.host):
        if refusal := course.round.refusal_of(course.host):
            course.settle(LEFT_DRAINED, refusal, True, MARK)
        elif not seen.work:
            start(course, seen)
        elif is_ending(course.round):
            course.settle(LEFT_DRAINED, f"Its change is unfinished, and it runs {seen.busy_with}.", True, MARK)


def _release(course: Course, seen: NodeStatus) -> None:
    host, memory = course.host, course.host.upgrade
    late = course.round.now - host.since > PATIENCE
    proved = memory.phase in ("upgraded", "rolled_back")
    if (is_marked(seen) or (memory.phase == "broken" and seen.owner)) and not proved:
        return host.end(LEFT_DRAINED, f"{seen.reason.removeprefix(LEFT)} {host.note}".strip(), True)
    memory.taken = False
    if host.pool and (seen.owner == UPGRADE or (seen.owner == OTHER and seen.kept)):
        course.round.orders_for(host.pool).resume[host.node] = UPGRADE
        if late:
            cause = f"It could not be resumed. {course.round.refusal_of(host)} {host.note}".strip()
            host.end(LEFT_DRAINED, cause, True)
        return None
    if seen.kept and not seen.out and (refusal := course.round.refusal_of(host)):
        host.note, host.failed = f"{host.note} {refusal}".strip(), True
    if proved and host.pool and seen.out and not (seen.owner or seen.down) and host.out_since is None:
        # A run that died has resumed it, and it has yet to answer its scheduler.
        host.out_since = course.round.now
    if host.pool and seen.out and host.out_since is not None:
        if not (seen.owner or late):
            return None
        stays = "Someone else's drain stays" if seen.owner else "It takes no work"
        host.note, host.failed = f"{host.note} {stays}: {seen.reason}.".strip(), host.failed or not seen.owner
    _back_in_service(host, course.round.now)
    # After the resume, so that a run which dies in between finds the verdict.
    return course.leave() if memory.phase == "none" else course.move(CLOSE)


def _mark(course: Course, seen: NodeStatus) -> None:
    host = course.host
    if host.pool and seen.owner in ("", UPGRADE) and not (is_marked(seen) and course.round.now > host.since):
        _hold(course, f"{LEFT}{' '.join(host.note.split())[:300].replace('|', '/')}")
        if course.round.now - host.since < PATIENCE:
            return
    host.stage = DONE


def act(course: Course) -> None:
    host, seen, now = course.host, course.seen, course.round
    if host.stage == DONE:
        return
    if seen:
        if seen.owner == UPGRADE and host.out_since is None:
            host.out_since = min(now.now, seen.since or now.now)
        # In this order, so that a host may take several steps in one round.
        for stage, step in ((PENDING, _pending), (CHANGING, _changing), (RELEASE, _release), (MARK, _mark)):
            if host.stage != stage:
                continue
            if holds.has(host) or not ownership.is_needed(course, seen):
                step(course, seen)
            else:
                ownership.wait(course, seen)
    elif host.pool in now.seen:
        _back_in_service(host, course.round.now)
        host.end(GONE, "Its scheduler no longer has it.")
    elif now.is_lost(host.pool) and host.stage in (PENDING, RELEASE, MARK):
        host.end(NOT_YET if host.out_since is None else LEFT_DRAINED, host.note, host.out_since is not None)
    elif now.is_lost(host.pool) and host.stage == CHANGING and _awaits_restart(host):
        host.end(LEFT_DRAINED, "Its change is unfinished, and cannot go on while its scheduler does not answer.", True)
    else:
        # No order can take effect while the scheduler is silent.
        host.since = now.now
    if host.stage in (PLACE, STATUS, PLAN, CLOSE, CHANGING):
        now.calls.setdefault(host.name, STATUS if host.stage == CHANGING else host.stage)
