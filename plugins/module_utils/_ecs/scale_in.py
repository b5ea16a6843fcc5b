"""Keeps an emptied instance from its Auto Scaling group's scale-in.

ECS lifts scale-in protection from an instance with no tasks, so only Standby is safe. A group at its minimum would
launch a replacement for a standby instance, but cannot shrink either: there, protection will do.
"""

from __future__ import annotations

from .._aws.session import Aws, AwsError, Reply
from .._host.errors import FleetError

STANDBY, PROTECTED, UNTOUCHED = "standby", "protected", "untouched"


def _member(aws: Aws, instance_id: str) -> Reply | None:
    found = instance_id.startswith("i-") and aws.items(
        "autoscaling:DescribeAutoScalingInstances", "AutoScalingInstances", InstanceIds=[instance_id]
    )
    return found[0] if found else None


def way_to_keep(aws: Aws, instance_id: str) -> str:
    member = _member(aws, instance_id)
    if not member or "Standby" in member["LifecycleState"]:
        return UNTOUCHED
    if member["LifecycleState"] != "InService":
        raise FleetError(f"{instance_id} is {member['LifecycleState']} in its Auto Scaling group.")
    names = [member["AutoScalingGroupName"]]
    group = aws.call("autoscaling:DescribeAutoScalingGroups", AutoScalingGroupNames=names)["AutoScalingGroups"][0]
    if group["DesiredCapacity"] > group["MinSize"]:
        return STANDBY
    return UNTOUCHED if member["ProtectedFromScaleIn"] else PROTECTED


def set_kept(aws: Aws, instance_id: str, way: str, kept: bool) -> None:
    member = None if way == UNTOUCHED else _member(aws, instance_id)
    if not member:
        return
    target = {"InstanceIds": [instance_id], "AutoScalingGroupName": member["AutoScalingGroupName"]}
    standing_by = "Standby" in member["LifecycleState"]
    if way == PROTECTED:
        aws.call("autoscaling:SetInstanceProtection", **target, ProtectedFromScaleIn=kept)
    elif kept and not standing_by:
        aws.call("autoscaling:EnterStandby", **target, ShouldDecrementDesiredCapacity=True)
    elif standing_by and not kept:
        aws.call("autoscaling:ExitStandby", **target)


def let_go(aws: Aws, instance_id: str, way: str) -> None:
    try:
        set_kept(aws, instance_id, way, False)
    except AwsError as error:
        state = "in Standby" if way == STANDBY else "protected from scale-in"
        advice = "Run resume_nodes on it once that is fixed."
        if way == STANDBY and error.code == "ValidationError":
            advice = (
                "If its group is full, raise the group's maximum size and run resume_nodes on it, "
                "or terminate it while it is drained and empty."
            )
        raise FleetError(f"{instance_id} is still {state}, and billed. {error}. {advice}") from error
