"""The component gpu_health: the check that drains a node whose GPU has failed."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from .._health_agent import install
from .._host.plan import Plan
from .node import Node


def plan(options: Mapping[str, Any], node: Node) -> Plan:
    request = install.HealthRequest.of(options)
    # Without a driver there is nothing to watch.
    if node.request.options.get("nvidia_driver", {}).get("state") == "absent":
        request = replace(request, present=False)
    return install.plan(node.host, request)
