"""Brings one container instance to a state and to attributes."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from .._aws.session import Aws, Reply, poll
from .._host.errors import FleetError, Refusal
from .._host.report import Report
from . import config, instances

STATUSES = {"active": "ACTIVE", "draining": "DRAINING", "absent": "INACTIVE"}


def _find(aws: Aws, cluster: str, instance_id: str) -> Reply | None:
    by_host = instance_id.startswith(("i-", "mi-")) and instance_id.replace("-", "").isalnum()
    if by_host:
        found = instances.listed(aws, cluster, filter=f"ec2InstanceId == {instance_id}")
    else:
        found = list(instances.read(aws, "ContainerInstances", cluster, [instance_id]))
    own = [each for each in found if not by_host or each.get("ec2InstanceId") == instance_id]
    live = [each for each in own if each["status"] != "INACTIVE"]
    # After a new registration the former one is still listed, with no agent.
    connected = [each for each in live if each.get("agentConnected")] if len(live) > 1 else live
    if live and len(connected) != 1:
        arns = ", ".join(each["containerInstanceArn"] for each in live)
        raise Refusal(f"{instance_id} is registered more than once. Give one of: {arns}.")
    return next(iter(connected), None)


@dataclass(frozen=True)
class InstanceRequest:
    cluster: str
    instance_id: str
    state: str | None
    attributes: Mapping[str, object]
    force: bool
    wait: bool
    wait_timeout: int


def _await_empty(aws: Aws, request: InstanceRequest, arn: str, report: Report) -> None:
    def left() -> str:
        report.values["tasks"] = instances.tasks(aws, request.cluster, arn)
        return instances.describe(report.values["tasks"])

    if poll(left, request.wait_timeout):
        causes = []
        if standalone := [task for task in report.values["tasks"] if not task["service"]]:
            causes.append(f"Draining never stops {instances.describe(standalone)}, which no service runs.")
        if serving := [task for task in report.values["tasks"] if task["service"]]:
            causes.append(f"{instances.describe(serving)} may be waiting for room on another instance.")
        raise FleetError(
            f"{request.instance_id} is not empty after {request.wait_timeout} seconds, and stays DRAINING. "
            f"{' '.join(causes)}"
        )


def ensure(aws: Aws, request: InstanceRequest, report: Report) -> None:
    wanted = config.attributes_of({name: value for name, value in request.attributes.items() if value is not None})
    cluster, found = request.cluster, _find(aws, request.cluster, request.instance_id)
    if not found and request.state != "absent":
        raise Refusal(f"{request.instance_id} is not registered in {cluster}, in {aws.region}.")
    report.values.update(container_instance=None, tasks=[])
    if not found:
        return
    arn, status = found["containerInstanceArn"], STATUSES[request.state] if request.state else str(found["status"])
    attributes = {
        item["name"]: item.get("value")
        for item in found.get("attributes", ())
        if not item["name"].startswith(("ecs.", "com.amazonaws."))
    }
    before = {"status": found["status"], "attributes": attributes}
    kept = {name: value for name, value in attributes.items() if name not in request.attributes}
    after: dict[str, Any] = {"status": status, "attributes": {**kept, **wanted}}
    running = report.values["tasks"] = instances.tasks(aws, cluster, arn)
    identity = {"arn": arn, "instance_id": found.get("ec2InstanceId"), "agent_connected": found.get("agentConnected")}
    report.values["container_instance"] = {**identity, **before}
    empties = request.state == "draining" or (request.state == "absent" and running and not request.force)
    if request.state == "absent" and empties and not request.wait:
        raise Refusal(
            f"Deregistering would orphan the tasks {instances.describe(running)}. Set wait to drain it first, or force."
        )
    if empties and (standalone := [task for task in running if not task["service"]]):
        report.warnings.append(
            f"Draining never stops the tasks {instances.describe(standalone)}, which no service runs."
        )
    if before != after:
        report.change(before, after)
    if not report.check_mode:
        instances.set_attributes(aws, cluster, arn, attributes, after["attributes"])
        if (step := "DRAINING" if empties else status) not in (found["status"], "INACTIVE"):
            instances.set_status(aws, cluster, arn, step)
            report.values["container_instance"]["status"] = step
        if empties and request.wait:
            _await_empty(aws, request, arn, report)
        if request.state == "absent":
            aws.call("ecs:DeregisterContainerInstance", cluster=cluster, containerInstance=arn, force=request.force)
    report.values["container_instance"] = {**identity, **after}
