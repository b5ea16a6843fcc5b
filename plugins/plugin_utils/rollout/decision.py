"""Decides one round of a drain, a resume or an upgrade. The role fleet_common carries it out and comes back."""

from __future__ import annotations

import uuid
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from ...module_utils._schedulers.model import UPGRADE, USER
from . import engine, holds, maintenance, preview, report
from .run_state import RunState
from .tick import Reply, Tick

MAINTENANCE, PREVIEW, ROLLOUT = "maintenance", "preview", "rollout"


@dataclass
class Decision:
    ledger: RunState
    result: dict[str, Any]
    lines: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    pause: float = 0


def begin(job: str, settings: Mapping[str, Any], answers: Mapping[str, Reply], now: float) -> RunState:
    ledger = RunState(job, uuid.uuid4().hex[:12], dict(settings), now)
    ledger.controllers = {name: answer["controller"] for name, answer in answers.items() if answer.get("controller")}
    (maintenance.begin if job == MAINTENANCE else preview.begin)(ledger, answers)
    return ledger


def begin_rollout(ledger: RunState, downloads: Mapping[str, Reply], now: float) -> RunState:
    ledger.job = ROLLOUT
    engine.begin(ledger, now, downloads)
    return ledger


def decide(
    ledger: RunState, now: float, looks: Sequence[Reply], replies: Sequence[Reply], check_mode: bool
) -> Decision:
    this = Tick(ledger, now, looks, replies)
    decision = Decision(ledger, {"failure": ""})
    holds.hear(this)
    if ledger.job == PREVIEW:
        decision.lines = preview.advance(this)
        decision.result["download"] = preview.downloaders(ledger)
    elif ledger.job == ROLLOUT:
        engine.advance(this)
    else:
        maintenance.advance(this, check_mode)
    if this.over and ledger.job != PREVIEW:
        decision.lines = report.table(ledger, now)
        decision.result = {"failure": report.failure(ledger), "summary": report.summary(ledger, now)}
        if ledger.job == ROLLOUT:
            done = decision.result["summary"]["done"] = engine.is_complete(ledger)
            if not (done or decision.result["failure"]):
                this.notes.append("The time limit came before every host was upgraded. Run the playbook again.")
    elif not this.over:
        decision.pause = this.pause()
        lead = f"[{report.duration(now - ledger.began)}]"
        decision.lines = [f"{lead} {line}" for line in this.progress]
    decision.warnings = [note for note in dict.fromkeys(this.notes) if note not in ledger.said]
    ledger.said += decision.warnings
    ledger.rounds += 1
    tasks = this.tasks(USER if ledger.job == MAINTENANCE else UPGRADE)
    tasks["holds"] = holds.requests(this, maintenance.purpose(ledger) if ledger.job == MAINTENANCE else "upgrade")
    decision.result |= {"over": this.over, "run": ledger.run, "round": ledger.rounds, "check_mode": check_mode, **tasks}
    return decision
