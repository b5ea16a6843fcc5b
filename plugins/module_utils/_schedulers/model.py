"""A pool is one Slurm or ECS cluster. These are the terms in which both are read and told what to do."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from .._host import wording

SLURM, ECS = "slurm", "ecs"
# Whose a drain is.
USER, UPGRADE, HEALTH, OTHER = "user", "upgrade", "health", "other"


@dataclass(frozen=True)
class Membership:
    """Where a host stands in its scheduler. All is empty on a host that has none."""

    scheduler: str = ""
    cluster: str = ""
    # The Slurm node, or the id of the container instance.
    name: str = ""
    region: str = ""
    parallelcluster: bool = False


@dataclass(frozen=True)
class Work:
    """A job or a task, as far as one node has it."""

    id: str
    gpus: int = 0
    seconds_left: float | None = None
    seconds_run: float = 0


@dataclass(frozen=True)
class NodeStatus:
    """A node as its scheduler shows it."""

    name: str
    # It takes no work: drained, down or silent.
    out: bool = False
    # Empty without a drain.
    owner: str = ""
    reason: str = ""
    # When the drain began, in seconds since 1970.
    since: float | None = None
    gpus: int = 1
    work: tuple[Work, ...] = ()
    # Whether we keep it from scale-in. None outside ECS.
    kept: bool | None = None
    # Why Slurm has it down, where the end of its drain would leave it so.
    down: str = ""

    @classmethod
    def of(cls, values: Mapping[str, Any]) -> NodeStatus:
        return cls(**{**values, "work": tuple(Work(**each) for each in values["work"])})

    @property
    def busy_with(self) -> str:
        return wording.some((each.id for each in self.work), 3)


@dataclass
class DrainRequests:
    """For one pool, by node."""

    owner: str = ""
    # The nodes of this run, which are shown even if the scheduler knows of no GPU in them.
    names: list[str] = field(default_factory=list)
    # With their reasons, best first, and only so many that at most `limit` nodes are out.
    take: dict[str, str] = field(default_factory=dict)
    limit: int | None = None
    # The same outside the limit: a new reason, or a node that must be out whatever the budget.
    hold: dict[str, str] = field(default_factory=dict)
    # With the owner whose drain may be ended.
    resume: dict[str, str] = field(default_factory=dict)
    # Those of them that may also be taken out of the state `down`. One with no drain has the empty owner.
    revive: list[str] = field(default_factory=list)
    keep: list[str] = field(default_factory=list)
    # Only say what a drain of these would do to services.
    assess: list[str] = field(default_factory=list)


@dataclass
class ClusterStatus:
    """The pool once its orders were carried out."""

    nodes: list[NodeStatus] = field(default_factory=list)
    # Why an order failed, by node.
    problems: dict[str, str] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
    changed: bool = False
