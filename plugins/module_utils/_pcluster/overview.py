"""All that pcluster_cluster_info says of a cluster."""

from __future__ import annotations

from .._aws.session import Aws
from .._aws.stacks import USABLE
from . import fleet, stack


def describe(aws: Aws, name: str) -> dict[str, object]:
    cluster = stack.find(aws, name)
    if not cluster:
        return {"exists": False}
    head, readable = stack.head_node(aws, cluster), cluster.status in (*USABLE, "UPDATE_IN_PROGRESS")
    return {
        "exists": True,
        "status": stack.status_of(cluster),
        "stack_status": cluster.status,
        "version": stack.version_of(cluster),
        "fleet_status": fleet.status(aws, cluster) if readable else "UNKNOWN",
        "head_node": head and head.as_head_node(cluster),
        "compute_node_count": len(stack.compute_nodes(aws, cluster)),
        "config": stack.config_text(aws, cluster),
    }
