"""Brings a list of nodes to drained or resumed."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from ..._host.errors import Refusal
from ..._host.host import Host
from . import drains, slurm_cli
from .drains import BY_USER, Update
from .nodes import Node


@dataclass(frozen=True)
class StateChange:
    draining: bool
    before: Sequence[Node]
    updates: Mapping[str, Update]

    @property
    def left_alone(self) -> list[Node]:
        """The nodes that someone else took out of service."""
        untouched = (node for node in self.before if node.name not in self.updates)
        return [node for node in untouched if node.out_of_service and not drains.owns(node, BY_USER)]

    def diff(self) -> dict[str, str]:
        changed = [(node, self.updates[node.name]) for node in self.before if node.name in self.updates]
        return {
            "before": "".join(f"{node.name}: {node.summary}\n" for node, _update in changed),
            "after": "".join(
                f"{node.name}: {to.state}{f' ({to.reason})' if to.reason else ''}\n" for node, to in changed
            ),
        }

    def apply(self, host: Host, wait_timeout: float | None) -> None:
        drains.apply(host, self.updates)
        if wait_timeout is None:
            return
        if self.draining:
            drains.wait_until_empty(host, [node.name for node in self.before], wait_timeout)
        else:
            staying_out = {node.name for node in self.left_alone}
            staying_out |= {name for name, update in self.updates.items() if update.state == "UNDRAIN"}
            drains.wait_until_responding(host, [n.name for n in self.before if n.name not in staying_out], wait_timeout)


def _known(host: Host, names: Sequence[str]) -> list[Node]:
    if not names:
        raise Refusal("`name` names no node.")
    return drains.known(host, names)


def drain(host: Host, names: Sequence[str], reason: str, allow_terminate: bool) -> StateChange:
    reason, found = drains.checked_reason(reason), _known(host, names)
    updates = {node.name: update for node in found if (update := drains.to_drain(node, BY_USER, reason))}
    if updates and not allow_terminate:
        drains.refuse_on_parallelcluster(slurm_cli.config(host), "Set allow_terminate if that is intended.")
    return StateChange(True, found, updates)


def resume(host: Host, names: Sequence[str], force: bool) -> StateChange:
    found = _known(host, names)
    return StateChange(False, found, {n.name: update for n in found if (update := drains.to_resume(n, BY_USER, force))})
