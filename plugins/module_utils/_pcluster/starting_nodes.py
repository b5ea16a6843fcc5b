"""Waits for compute nodes that are starting, since an update can fail on them.

From 3.9 an update ends with a check that every running node has the new config. A node that started on the old one
never gets it, and older releases then roll the update back.
"""

from __future__ import annotations

import re
import time
from datetime import timedelta

from .._aws.session import Aws, poll
from .._aws.stacks import Stack
from .._host import times, wording
from .._host.errors import FleetError
from . import block_rules, fleet, stack
from .config import BLOCK, Config

# The head node launches a missing static node within minutes, unless EC2 has none or its partition is inactive.
LAUNCH_SECONDS = 300
# By default ParallelCluster gives up on a node's start much sooner.
LONGEST_START = timedelta(hours=1)


def _static_count(aws: Aws, stored: Config) -> dict[str, int]:
    """For each queue, the nodes that should be on now."""
    known = block_rules.look_up(aws, stored).values()
    running = {found.id for found in known if found.state == "active" and found.usable}
    counts = dict.fromkeys(stored.queues(), 0)
    for resource in stored.resources():
        if resource.capacity_type != BLOCK or resource.reservation_id in running:
            counts[resource.queue] += stored.count(resource, "MinCount")
    return counts


def _has_started(aws: Aws, cluster: Stack, node: stack.Instance) -> bool:
    """The last step of a node's start is to record its config in the cluster's table."""
    if node.state not in ("pending", "running") or times.now() - node.launched > LONGEST_START:
        return True
    key = {"Id": {"S": f"CLUSTER_CONFIG.{node.id}"}}
    return "Item" in aws.call("dynamodb:GetItem", TableName=fleet.table_of(cluster), Key=key, ConsistentRead=True)


def wait(aws: Aws, cluster: Stack, stored: Config, timeout: float) -> None:
    if tuple(map(int, re.findall(r"[0-9]+", stack.version_of(cluster))[:2])) < (3, 9):
        return
    expected = _static_count(aws, stored) if fleet.START.includes(fleet.status(aws, cluster)) else {}
    launches_end = time.monotonic() + min(LAUNCH_SECONDS, timeout / 2)
    started: set[str] = set()

    def starting() -> str | None:
        nodes = stack.compute_nodes(aws, cluster)
        started.update([node.id for node in nodes if node.id not in started and _has_started(aws, cluster, node)])
        short = [queue for queue, count in expected.items() if sum(node.queue == queue for node in nodes) < count]
        if short and time.monotonic() < launches_end:
            return f"the static nodes of {', '.join(short)}"
        return wording.some(node.id for node in nodes if node.id not in started) or None

    if left := poll(starting, timeout):
        raise FleetError(
            f"After {timeout:g} seconds compute nodes are still starting ({left}), and an update could fail on them."
        )
