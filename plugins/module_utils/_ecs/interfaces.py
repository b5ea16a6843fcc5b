"""How many awsvpc tasks an instance has network interfaces for. None is not known, as with a trunk interface."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence

from .._aws import instance_types
from .._aws.instance_types import InstanceType
from .._aws.session import Aws, Reply
from . import instances


def of_type(kind: InstanceType) -> int | None:
    """The instance itself has the first."""
    return kind.network_interfaces - 1 if kind.network_interfaces else None


def account_trunks(aws: Aws) -> bool:
    """The caller's setting, which is the account's unless the caller has its own."""
    found = aws.items("ecs:ListAccountSettings", "settings", name="awsvpcTrunking", effectiveSettings=True)
    return any(setting["value"] == "enabled" for setting in found)


def free_in_cluster(aws: Aws, cluster: str, registered: Sequence[Reply]) -> list[int | None]:
    taken = Counter(
        task.get("containerInstanceArn")
        for task in instances.live_tasks(aws, cluster)
        if any(attachment.get("type") == "ElasticNetworkInterface" for attachment in task.get("attachments", ()))
    )
    limits: dict[str, int | None] = {}

    def free(instance: Reply) -> int | None:
        attributes = {item["name"]: item.get("value") for item in instance.get("attributes", ())}
        name = attributes.get("ecs.instance-type")
        if not name or "ecs.awsvpc-trunk-id" in attributes or "ecs.capability.external" in attributes:
            return None
        if name not in limits:
            limits[name] = of_type(instance_types.describe(aws, name))
        limit = limits[name]
        return None if limit is None else max(0, limit - taken[instance["containerInstanceArn"]])

    return [free(instance) for instance in registered]
