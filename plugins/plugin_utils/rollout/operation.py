"""What the engine needs to know of an operation. Its work on a node is in module_utils/_operations."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from typing import Any

from ..role_options import RoleOptions


@dataclass(frozen=True)
class PlanSummary:
    hardware: str
    # Hosts of one kind share a canary.
    kind: str
    # In the tables, and as the reason of the drain.
    change: str
    # What it does to a node besides draining it, such as `reboot`.
    disruption: str = ""


class Operation(ABC):
    # As the module node_operation knows it. It also names the operation's drains, so it is one word in lower case.
    name: str
    # The result of a host on which it has succeeded.
    done: str
    # With the options max_unavailable, max_failures, timeout, on_timeout, reboot_timeout, round_interval and profile.
    role: str
    # Those whose options it reads too.
    other_roles: tuple[str, ...] = ()

    @abstractmethod
    def node_options(self, options: RoleOptions) -> dict[str, Any]:
        """What its side on one node is told."""

    @abstractmethod
    def summarize(self, plan: Mapping[str, Any]) -> PlanSummary:
        """Reads the answer of a node's `plan`."""

    def recorded_change(self, status: Mapping[str, Any]) -> str:
        """The change that an earlier run has made, from the answer of a node's `status`."""
        return ""

    def warnings(self, extra_variables: Collection[str]) -> list[str]:
        return []
