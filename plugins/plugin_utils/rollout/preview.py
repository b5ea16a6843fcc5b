"""What an upgrade would do. It refuses before the first drain if one host cannot take the version."""

from __future__ import annotations

from collections.abc import Mapping

from ...module_utils._host import wording
from ...module_utils._host.errors import Refusal
from ...module_utils._schedulers.model import Membership
from . import engine, host_state, replies, waves
from .host_state import Course
from .run_state import HostProgress, RunState
from .tick import Reply, Tick, problem, seat

ROWS = 200


def _check(settings: Mapping[str, object]) -> None:
    waves.Budget.of(settings["max_unavailable"])
    for name in ("max_failures", "timeout", "reboot_timeout"):
        if not isinstance(value := settings[name], int) or value < 1:
            raise Refusal(f"driver_upgrade_{name} must be at least 1, not {value}.")


def begin(ledger: RunState, answers: Mapping[str, Reply]) -> None:
    _check(ledger.settings)
    now, causes = Tick(ledger, ledger.began), {}
    for name, answer in answers.items():
        host = ledger.hosts[name] = HostProgress(name)
        place, status, plan = given = [answer.get(key, {}) for key in ("place", "status", "plan")]
        if silent := next((reply for reply in given if reply.get("unreachable")), None):
            host.stage, host.note = host_state.PLACE, problem(silent)
            continue
        if cause := problem(place) or problem(status):
            causes[name] = cause
            continue
        seat(ledger, host, Membership(**place["place"]))
        each = Course(now, host)
        replies.take_plan(each, plan)
        # A host in the middle of a change, or broken by one, must not hold up the fleet.
        if problem(plan) and status["phase"] not in (*host_state.OPEN, "broken"):
            causes[name] = problem(plan)
        replies.hear_status(each, status)
        if host.stage == host_state.PLAN:
            replies.follow_plan(each, problem(plan))
    seats: dict[tuple[str, str], str] = {}
    for host in (host for host in ledger.hosts.values() if host.pool):
        if (twin := seats.setdefault((host.pool, host.node), host.name)) != host.name:
            causes[host.name] = f"It is the same node as {twin}."
    if causes:
        raise Refusal("\n".join([*wording.by_message(causes), "Mend that, or leave those hosts out with --limit."]))


def _standing(now: Tick, host: HostProgress) -> str:
    seen = Course(now, host).seen
    if host.stage == host_state.PLACE:
        return host_state.UNREACHABLE
    if host.stage == host_state.CHANGING:
        return f"in the middle of a change ({host.note})"
    if not (seen and host.pool):
        return "not in its scheduler" if host.pool else "no scheduler"
    doing = f"runs {seen.busy_with}" if seen.work else "idle"
    return doing + f"; out: {seen.reason}" * seen.out + f"; skipped: {' '.join(host.faults)}" * host.failed


def _table(now: Tick) -> list[str]:
    hosts = [host for host in now.hosts if host.upgrade.work or host.outcome != host_state.THERE]
    rows = [(host.name, host.upgrade.cards, host.upgrade.change, _standing(now, host)) for host in hosts]
    wave = engine.next_wave(now)
    first = wording.some((*wave.start, *wave.drain))
    lines = wording.columns([("HOST", "CARDS", "CHANGE", "NOW"), *rows[:ROWS]]) if rows else []
    return [
        "",
        *lines,
        *wording.rest(len(rows) - ROWS, "host"),
        f"{len(downloaders(now.ledger))} to upgrade, {len(now.hosts) - len(hosts)} already there. "
        f"At most {wave.limit} out at once; {wave.out} out now." + f" First: {first}." * bool(first),
        *[wave.waiting] * (bool(wave.waiting) and not first),
        "",
    ]


def downloaders(ledger: RunState) -> list[str]:
    return [host.name for host in ledger.hosts.values() if host.stage == host_state.PENDING]


def advance(now: Tick) -> list[str]:
    """The plan, once every scheduler has answered."""
    if any(map(now.is_lost, now.ledger.pools)):
        raise Refusal(" ".join(now.silences()))
    for key in now.ledger.pools:
        now.orders_for(key).assess = [host.node for host in now.hosts if host.pool == key and host.upgrade.work]
    now.over = now.all_answered
    return _table(now) if now.over else []
