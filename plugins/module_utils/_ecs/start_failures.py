"""Why a cluster's instances or tasks do not start. CloudFormation's events say only that a service failed."""

from __future__ import annotations

from collections.abc import Collection
from datetime import datetime

from .._aws.session import Aws, Reply
from . import instances

NO_QUOTA = "current vCPU limit of 0 "
QUOTA_ADVICE = "Ask for more in Service Quotas, under EC2's Running On-Demand G and VT instances, or P instances."
FAILED_STOPS = ("TaskFailedToStart", "EssentialContainerExited")
MOST_TASKS = 100


def of_group(aws: Aws, group: str) -> str:
    """Empty unless the group's latest activity has failed."""
    for activity in aws.items("autoscaling:DescribeScalingActivities", "Activities", 1, AutoScalingGroupName=group):
        if activity["StatusCode"] in ("Failed", "Cancelled"):
            said = f"The latest scaling activity of {group} failed: {activity.get('StatusMessage', '').rstrip('.')}."
            return f"{said} {QUOTA_ADVICE}" if "vCPU limit" in said else said
    return ""


def _stop_reason(task: Reply) -> str:
    reasons = [task.get("stoppedReason", "")]
    for container in task.get("containers", ()):
        if container.get("reason"):
            reasons.append(container["reason"])
        elif container.get("exitCode"):
            reasons.append(f"{container['name']} exited with {container['exitCode']}")
    return ". ".join(dict.fromkeys(reason.rstrip(".") for reason in reasons if reason))


def of_services(aws: Aws, cluster: str, services: Collection[str], since: datetime | None) -> dict[str, str]:
    """For each service with failed tasks, why the latest one stopped."""
    arns = aws.items("ecs:ListTasks", "taskArns", MOST_TASKS, cluster=cluster, desiredStatus="STOPPED")
    failed = [
        task
        for task in instances.read(aws, "Tasks", cluster, [str(arn) for arn in arns])
        if task.get("stopCode") in FAILED_STOPS and (since is None or task["createdAt"] >= since)
    ]
    return {
        service: f"A task of {service} stopped: {_stop_reason(task)}."
        for task in sorted(failed, key=lambda task: task["createdAt"])
        if (service := instances.service_of(task)) and service in services
    }
