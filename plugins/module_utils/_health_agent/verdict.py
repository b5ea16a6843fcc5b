"""The host's health by the role's settings, with its repairs taken into account. Nothing here drains."""

from __future__ import annotations

import contextlib
import time
from collections.abc import Collection

from .._ecs import agent
from .._host.errors import FleetError
from .._host.host import Host
from .._nvidia.health import observation, rules
from .._nvidia.health.findings import ERROR, Finding, Health
from .._slurm.node import site_drain
from . import config, state
from .config import Config
from .state import State


def errors_of(health: Health) -> list[Finding]:
    return [finding for finding in health.findings if finding.severity == ERROR]


def what_happened(finding: Finding) -> str:
    return f"GPU {finding.gpu}: {finding.message}" if finding.gpu else finding.message


def sentence(finding: Finding) -> str:
    return f"{what_happened(finding)} {finding.advice}"


def known_state(host: Host) -> State:
    """The stored state, with any resume that the next check has yet to record. Only that check asks ECS itself."""
    stored = state.load(host)
    if stored.awaits_resume:
        with contextlib.suppress(FleetError):
            node = site_drain.this_node(host)
            if node and not node.has_drain:
                return stored.resumed()
            if not node and agent.find(host).answers and stored.has_new_task(agent.tasks()):
                return stored.resumed()
    return stored


def current(host: Host, repaired: bool = False) -> Health:
    """It takes no lock on the driver, so that whoever holds that can ask."""
    settings, now = (config.installed(host) or Config()).settings, time.time()
    seen = observation.read(host, settings)
    if not repaired:
        return rules.judge(seen, known_state(host).for_reports(settings))
    after = State(now, now)
    health = rules.judge(seen, after.for_reports(settings))
    if health.healthy:
        with state.changing(host) as before:
            if before.awaits_resume or health != rules.judge(seen, before.for_reports(settings)):
                state.save(host, after)
    return health


def errors(host: Host, repaired: bool = False, but: Collection[str] = ()) -> list[str]:
    """With `repaired`, what the kernel has logged so far is disregarded: for good, if no error is left."""
    return [sentence(finding) for finding in errors_of(current(host, repaired)) if finding.check not in but]
