"""The holds that a run has on its hosts, from round to round. The module node_owner carries the requests out."""

from __future__ import annotations

from ...module_utils._host.ownership import LEASE_SECONDS, Held
from .run_state import HostProgress, RunState
from .tick import Reply, Tick, problem

TAKEN, RENEWED, RELEASED, FREE = "taken", "renewed", "released", "free"
# Hosts are asked one after another, so a run that holds many needs longer to come round, and must not stall on them.
SECONDS_FOR_A_HOST = 3
RENEWALS_IN_A_ROUND = 50


def lease(ledger: RunState) -> int:
    held = sum(host.hold.renewed_at is not None for host in ledger.hosts.values())
    return int(LEASE_SECONDS + 3 * ledger.settings.get("round_interval", 0) + SECONDS_FOR_A_HOST * held)


def note(host: HostProgress, reply: Reply, asked_at: float) -> None:
    """The answer to a request to take the hold."""
    hold = host.hold
    hold.renewed_at = None if problem(reply) else asked_at
    hold.holder = Held.of(reply["held"]).cause if "held" in reply else ""
    hold.problem = "" if hold.holder else problem(reply)


def hear(now: Tick) -> None:
    for name, reply in now.hold_replies.items():
        host, request = now.ledger.hosts[name], reply["item"]
        if request["state"] == TAKEN:
            note(host, reply, request["asked_at"])
        elif request["state"] == FREE:
            host.hold.contender = Held.of(reply["held"]).cause if "held" in reply else problem(reply)
        elif request["state"] == RELEASED:
            # If that failed, the next run takes it over.
            host.hold.renewed_at = None
        elif not reply.get("unreachable"):
            # No other run can take over a host that is rebooting, so silence loses no hold.
            host.hold.renewed_at = None if problem(reply) else request["asked_at"]


def has(host: HostProgress) -> bool:
    return host.hold.renewed_at is not None


def _was_just_asked(now: Tick, host: HostProgress, state: str) -> bool:
    return host.name in now.hold_replies and now.hold_replies[host.name]["item"]["state"] == state


def was_just_taken(now: Tick, host: HostProgress) -> bool:
    return _was_just_asked(now, host, TAKEN) and has(host)


def was_just_refused(now: Tick, host: HostProgress) -> bool:
    return _was_just_asked(now, host, TAKEN) and not has(host)


def was_just_freed(now: Tick, host: HostProgress) -> bool:
    return _was_just_asked(now, host, FREE) and not host.hold.contender


def renew_where_due(now: Tick, hosts: list[HostProgress]) -> None:
    due_before = now.now - LEASE_SECONDS / 3
    due = {host.name: at for host in hosts if (at := host.hold.renewed_at) is not None and at <= due_before}
    for name in sorted(due, key=due.__getitem__)[:RENEWALS_IN_A_ROUND]:
        now.hold_requests.setdefault(name, RENEWED)


def requests(now: Tick, purpose: str) -> list[dict[str, object]]:
    shared = {"purpose": purpose, "lease": lease(now.ledger), "asked_at": now.now}
    return [{"host": name, "state": state, **shared} for name, state in now.hold_requests.items()]
