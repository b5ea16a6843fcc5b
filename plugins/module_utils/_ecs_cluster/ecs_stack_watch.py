"""Waits for an ECS cluster's stack, notes why it fails, and ends the instances that would block its removal."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager
from datetime import datetime
from typing import Any

from .._aws import stacks
from .._aws.session import DENIED, Aws, AwsError, Reply, ignoring, poll_until
from .._aws.stacks import Stack
from .._ecs import instances
from .._host.errors import FleetError, Refusal
from .._host.report import Report

GROUP = "Instances"
GROUP_IS_BUSY = ("ScalingActivityInProgress", "ResourceInUse", "ResourceContention")
NO_QUOTA = "current vCPU limit of 0 "
QUOTA_ADVICE = "Ask for more in Service Quotas, under EC2's Running On-Demand G and VT instances, or P instances."
FAILED_STOPS = ("TaskFailedToStart", "EssentialContainerExited")
MOST_TASKS = 100


def scaling_failure(aws: Aws, group: str) -> str:
    """Empty unless the group's latest activity has failed. CloudFormation's events say only that a service did."""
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


def _task_failures(aws: Aws, cluster: str, services: Collection[str], since: datetime | None) -> dict[str, str]:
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


class StackWatcher:
    def __init__(
        self,
        aws: Aws,
        options: Mapping[str, Any],
        services: Collection[str],
        report: Report,
        since: datetime | None = None,
    ) -> None:
        """`services` are the stack's own. Their tasks from before `since` are left out of the causes."""
        self.aws, self.options, self.services, self.report, self.since = aws, options, services, report, since
        self.name: str = options["name"]
        self._group, self._group_deleted, self._removing = "", False, False
        # Noted while waiting, since a rollback deletes the group and the cluster that hold them.
        self._scaling_failure = ""
        self._task_failures: dict[str, str] = {}
        self._denials: dict[str, None] = {}

    @property
    def causes(self) -> list[str]:
        return [each for each in (self._scaling_failure, *self._task_failures.values(), *self._denials) if each]

    def tasks_of_others(self) -> list[dict[str, Any]]:
        """The tasks that are not the stack's own, and so forbid ending its instances."""
        if self.options["allow_terminate"]:
            return []
        with ignoring("ClusterNotFoundException"):
            return [task for task in instances.tasks(self.aws, self.name) if task["service"] not in self.services]
        return []

    def refuse_ending_others(self) -> None:
        if others := self.tasks_of_others():
            raise Refusal(
                f"Removing {self.name} would end the tasks {instances.describe(others)}. Its instances stay, and are "
                "billed. Set ecs_gpu_cluster_allow_terminate if that is intended."
            )

    def _find_group(self, stack: Stack) -> str:
        if not self._group:
            listed = self.aws.items("cloudformation:ListStackResources", "StackResourceSummaries", StackName=stack.id)
            for each in listed:
                if each["LogicalResourceId"] == GROUP:
                    self._group = each.get("PhysicalResourceId", "")
        return self._group

    @contextmanager
    def _if_readable(self) -> Iterator[None]:
        """A cause that cannot be read must not fail the deploy. The group and the cluster may not exist yet."""
        try:
            yield
        except AwsError as error:
            if error.code in DENIED:
                self._denials[f"Further causes cannot be shown. {error}"] = None

    def _note_causes(self, stack: Stack) -> None:
        with self._if_readable():
            if group := self._find_group(stack):
                failure = scaling_failure(self.aws, group)
                # A rollback's own activities say nothing of what went wrong.
                self._scaling_failure = failure or (self._scaling_failure if "ROLLBACK" in stack.status else "")
        with self._if_readable():
            self._task_failures |= _task_failures(self.aws, self.name, self.services, self.since)

    def _end_instances(self, stack: Stack) -> None:
        """CloudFormation cannot delete a group whose instances ECS has protected, and would try for hours."""
        if self._group_deleted or not (group := self._find_group(stack)):
            return
        self.refuse_ending_others()
        try:
            self.aws.call("autoscaling:DeleteAutoScalingGroup", AutoScalingGroupName=group, ForceDelete=True)
            self.report.changed = True
        except AwsError as error:
            if error.code in GROUP_IS_BUSY:
                return
            # The group is gone already.
            if error.code != "ValidationError":
                raise
        self._group_deleted = True

    def start_removal(self, stack: Stack) -> None:
        self._removing = self.report.changed = True
        self._end_instances(stack)
        if stack.status != "DELETE_IN_PROGRESS":
            self.aws.call("cloudformation:DeleteStack", StackName=stack.id)

    def _watch_once(self) -> Stack | None:
        stack = stacks.find(self.aws, self.name)
        if not (stack and stack.busy):
            return stack
        if not self._removing:
            self._note_causes(stack)
        if self._removing or stack.status == "ROLLBACK_IN_PROGRESS":
            self._end_instances(stack)
        elif stack.status == "CREATE_IN_PROGRESS" and NO_QUOTA in self._scaling_failure:
            # No instance can start, and CloudFormation would wait for one for hours.
            self.start_removal(stack)
        return stack

    def wait_until_stable(self) -> Stack | None:
        """The stack once CloudFormation is done with it, or None if that deleted it."""
        timeout = self.options["wait_timeout"]
        try:
            stack = poll_until(self._watch_once, timeout, lambda found: not (found and found.busy))
            if stack and stack.busy:
                billed = "" if self._group_deleted else " Its instances are billed meanwhile."
                raise FleetError(
                    f"The stack of {self.name} is still {stack.status} after {timeout:g} seconds.{billed} Run again "
                    "to wait for it, or with ecs_gpu_cluster_state=absent to remove the cluster."
                )
        except FleetError as error:
            raise FleetError(" ".join([str(error), *self.causes])) from error
        return stack

    def remove(self, stack: Stack) -> None:
        self.start_removal(stack)
        stacks.require_success(self.aws, self.wait_until_stable(), self.report)
