"""What a host's scheduler makes of it, as fields of the row."""

from __future__ import annotations

from typing import Any

from .._ecs import agent
from .._host.errors import FleetError
from .._host.host import Host
from .._slurm.client.nodes import Node
from .._slurm.node import site_drain

SLURM, ECS = "slurm", "ecs"
IN_SERVICE = ("idle", "mixed", "allocated", "registered")


def slurm_state(node: Node) -> str:
    if node.invalid:
        return "invalid"
    if node.has_drain:
        return "draining" if node.busy else "drained"
    return node.state.lower() if node.responding or node.state == "DOWN" else "not responding"


def _fields(scheduler: str, state: str, reason: str | None = None) -> dict[str, Any]:
    return {"scheduler": scheduler, "scheduler_state": state, "scheduler_reason": reason}


def read(host: Host) -> dict[str, Any]:
    try:
        node = site_drain.this_node(host)
    except FleetError as error:
        return _fields(SLURM, "unknown", str(error))
    if node:
        return _fields(SLURM, slurm_state(node), node.reason)
    ecs = agent.find(host)
    if not ecs.unit.exists:
        return {}
    return _fields(ECS, "registered" if ecs.answers else "not registered" if ecs.unit.active else "stopped")
