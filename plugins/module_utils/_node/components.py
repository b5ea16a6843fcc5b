"""The one list of what a node can have. The order of planning is the order of applying."""

from __future__ import annotations

import importlib
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, NamedTuple, Protocol, cast

if TYPE_CHECKING:
    from .._host.plan import Plan

    # Ansible ships what a module names in an import. A host loads only the planners that it needs.
    from . import ecs_agent, gpu_health, nvidia_container_toolkit, nvidia_driver, slurm_node  # noqa: F401
    from .node import Node


class Component(NamedTuple):
    """The role and the planner in this package have the same name."""

    name: str
    # `site` applies it only to the hosts of this group.
    group: str = "all"


COMPONENTS = (
    Component("nvidia_driver"),
    Component("nvidia_container_toolkit"),
    # Before a scheduler can send a job, whose prolog may call it.
    Component("gpu_health"),
    Component("slurm_node", group="slurm_nodes"),
    Component("ecs_agent", group="ecs_nodes"),
)
NAMES = tuple(component.name for component in COMPONENTS)


class Planner(Protocol):
    def plan(self, options: Mapping[str, Any], node: Node) -> Plan:
        """`options` are the role's variables without its prefix."""

    def resume(self, options: Mapping[str, Any], node: Node, values: Mapping[str, Any]) -> Plan:
        """What is left after a step has raised Pause with these values. Others need no such function."""


def planner(name: str) -> Planner:
    return cast("Planner", importlib.import_module(f"{__name__.rpartition('.')[0]}.{name}"))
