"""Finds by dry runs what an update would change, and what it would do to running nodes."""

from __future__ import annotations

from dataclasses import dataclass, replace
from enum import Enum

from .._host.errors import Refusal
from .cli import Cli, Objection, describe
from .config import FLEET_STOP, STRATEGY, Config


class Method(str, Enum):
    """How an update is made."""

    NOTHING = "NOTHING"
    LIVE = "LIVE"
    STRATEGY_ONLY = "STRATEGY_ONLY"
    DRAIN = "DRAIN"
    TERMINATE = "TERMINATE"
    FLEET_STOP = "COMPUTE_FLEET_STOP"


@dataclass(frozen=True)
class UpdatePlan:
    # What the cluster is to store, and what is submitted if that differs.
    wanted: Config
    method: Method
    borrowed: Config | None = None
    changes: tuple[dict[str, str], ...] = ()
    # The changes that running nodes cannot take, and the queues whose nodes would be replaced.
    causes: tuple[Objection, ...] = ()
    queues: tuple[str, ...] = ()
    warnings: tuple[str, ...] = ()

    @property
    def reason(self) -> str:
        return ", ".join(dict.fromkeys(cause.parameter for cause in self.causes))


def _without_strategy(config: Config) -> Config:
    return config if config.strategy in (None, FLEET_STOP) else config.with_strategy(FLEET_STOP)


def _strategy_plan(live: Config, wanted: Config) -> UpdatePlan:
    if live.strategy == wanted.strategy:
        return UpdatePlan(wanted, Method.NOTHING)
    change = {"parameter": ".".join(STRATEGY), "before": live.strategy or "-", "after": wanted.strategy or "-"}
    return UpdatePlan(wanted, Method.STRATEGY_ONLY, changes=(change,))


def _affected(live: Config, wanted: Config, causes: tuple[Objection, ...]) -> tuple[str, ...]:
    named = {cause.queue for cause in causes if cause.parameter != "Scheduling.SlurmQueues"}
    removed = set(live.queues()) - set(wanted.queues())
    return tuple(queue for queue in live.queues() if None in named or queue in named | removed)


def plan(cli: Cli, live: Config, wanted: Config, borrow: str | None = None) -> UpdatePlan:
    """`borrow` is a QueueUpdateStrategy for this one update, used only if it spares the fleet a stop."""
    # Not asking pcluster here also keeps an unchanged config good after EC2 has forgotten its reservation.
    if live.data == wanted.data:
        return UpdatePlan(wanted, Method.NOTHING)
    # With no strategy, pcluster objects to exactly the changes that would disturb nodes.
    response = cli.dry_run(_without_strategy(wanted))
    if impossible := [item for item in response.objections if not item.needs_stopped_nodes]:
        raise Refusal(f"pcluster refuses the update, even with the fleet stopped. {describe(impossible)}")
    if not response.changes:
        return _strategy_plan(live, wanted)
    found = UpdatePlan(
        wanted, Method.LIVE, changes=response.changes, causes=response.objections, warnings=response.warnings
    )
    if not response.objections:
        return found
    strategy = borrow or wanted.strategy or FLEET_STOP
    submitted = wanted if strategy == wanted.strategy else wanted.with_strategy(strategy)
    if strategy != FLEET_STOP and not (second := cli.dry_run(submitted)).objections:
        return replace(
            found,
            method=Method(strategy),
            borrowed=None if submitted is wanted else submitted,
            queues=_affected(live, wanted, response.objections),
            warnings=second.warnings,
        )
    causes = response.objections if strategy == FLEET_STOP else second.objections
    return replace(found, method=Method.FLEET_STOP, causes=causes, queues=tuple(live.queues()))
