"""The holds that a run has on its hosts, from round to round."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import Any

from ...module_utils._host.operation_states import Action
from ...module_utils._host.ownership import LEASE_SECONDS, Held
from .run_state import HostState, RunState
from .tick import Answer, Tick, error_of

# A run that holds many hosts needs longer to come round to each, and must not stall on their renewals.
SECONDS_FOR_A_HOST = 3
RENEWALS_IN_A_ROUND = 50


def lease(settings: Mapping[str, Any], hosts_held: int) -> int:
    return int(LEASE_SECONDS + 3 * settings.get("round_interval", 0) + SECONDS_FOR_A_HOST * hosts_held)


def _holder(answer: Answer) -> str:
    return Held.of(answer["held"]).cause if "held" in answer else ""


def _read_lease(state: RunState, host: HostState, answer: Answer) -> None:
    host.hold.renewed_at, host.hold.lease = None if error_of(answer) else state.asked_at, state.lease


def read_taken(state: RunState, host: HostState, answer: Answer) -> None:
    _read_lease(state, host, answer)
    host.hold.holder = _holder(answer)
    host.hold.error = "" if host.hold.holder else error_of(answer)
    host.hold.contender = answer.get("contender", "")


def read_answers(tick: Tick) -> None:
    for name, answers in tick.answers.items():
        host = tick.state.hosts[name]
        for action, answer in answers.items():
            if action is Action.TAKE_HOLD:
                read_taken(tick.state, host, answer)
            elif action is Action.CHECK_HOLD:
                host.hold.contender = _holder(answer) or error_of(answer)
            elif action is Action.RELEASE_HOLD:
                # If that failed, the next run takes it over.
                host.hold.renewed_at = None
            elif action is Action.RENEW_HOLD and not answer.get("unreachable"):
                # No other run can take over a host that is rebooting, so silence loses no hold.
                _read_lease(tick.state, host, answer)


def is_in_force(tick: Tick, host: HostState) -> bool:
    """No other run can have taken the host over."""
    if host.hold.renewed_at is None:
        return False
    renewal = tick.answer_of(host, Action.RENEW_HOLD) or {}
    return tick.now < host.hold.renewed_at + host.hold.lease or bool(renewal.get("unreachable"))


def was_just_taken(tick: Tick, host: HostState) -> bool:
    return tick.answer_of(host, Action.TAKE_HOLD) is not None and host.hold.is_ours


def was_just_refused(tick: Tick, host: HostState) -> bool:
    return tick.answer_of(host, Action.TAKE_HOLD) is not None and not host.hold.is_ours


def was_just_freed(tick: Tick, host: HostState) -> bool:
    return tick.answer_of(host, Action.CHECK_HOLD) is not None and not host.hold.contender


def renew_where_due(tick: Tick, hosts: Iterable[HostState]) -> None:
    due = sorted(
        (host.hold.renewed_at + host.hold.lease / 3, host.name) for host in hosts if host.hold.renewed_at is not None
    )
    for due_at, name in due[:RENEWALS_IN_A_ROUND]:
        if due_at <= tick.now:
            tick.hold_actions.setdefault(name, Action.RENEW_HOLD)
