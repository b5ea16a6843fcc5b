"""A fake of how an ECS cluster's stack fails, laid over moto, which makes the resources and never rolls back.

From reports on AWS's issue trackers: a rollback or a delete does not end while the group has protected instances.
"""

from datetime import datetime, timezone

from botocore.client import BaseClient
from botocore.exceptions import ClientError

PULL = "CannotPullImageManifestError: Error response from daemon: manifest for app:typo not found: manifest unknown"
BREAKER = "Error occurred during operation 'ECS Deployment Circuit Breaker was triggered'."
QUOTA = (
    "You have requested more vCPU capacity than your current vCPU limit of {} allows for the instance bucket that the "
    "specified instance type belongs to. Launching EC2 instance failed."
)


class FailingStack:
    def __init__(self, cloud, name, monkeypatch):
        self.cloud, self.name = cloud, name
        # None leaves the status to moto.
        self.status = None
        # How the next create goes: its tasks cannot pull their image, or its group cannot launch.
        self.bad_image, self.launch_failure = False, None
        self.looks_until_rollback, self.rollback_ends_in = 2, "ROLLBACK_COMPLETE"
        send = BaseClient._make_api_call

        def answer(client, operation, request):
            ours = "gpufleet.cluster" in (client.meta.config.user_agent_extra or "")
            handler = getattr(self, f"_on_{operation}", None) if ours else None
            if handler:
                return handler(request, lambda: send(client, operation, request))
            return send(client, operation, request)

        monkeypatch.setattr(BaseClient, "_make_api_call", answer)

    def groups(self):
        found = self.cloud.client("autoscaling").describe_auto_scaling_groups(MaxRecords=100)["AutoScalingGroups"]
        return [group for group in found if any(tag["Value"] == self.name for tag in group["Tags"])]

    def instances(self):
        return [each["InstanceId"] for group in self.groups() for each in group["Instances"]]

    def launch(self):
        name = self.groups()[0]["AutoScalingGroupName"]
        self.cloud.client("autoscaling").set_desired_capacity(AutoScalingGroupName=name, DesiredCapacity=2)

    def _move_on(self):
        if self.status == "CREATE_IN_PROGRESS" and self.bad_image:
            self.looks_until_rollback -= 1
            if self.looks_until_rollback < 0:
                self.status = "ROLLBACK_IN_PROGRESS"
        elif self.status == "UPDATE_ROLLBACK_IN_PROGRESS":
            self.status = "UPDATE_ROLLBACK_COMPLETE"
        elif self.status == "ROLLBACK_IN_PROGRESS" and not self.instances():
            self.status, self.bad_image = self.rollback_ends_in, False
            self.cloud.client("ecs").delete_cluster(cluster=self.name)
        elif self.status == "DELETE_IN_PROGRESS" and not self.instances():
            self.status, self.bad_image, self.launch_failure = None, False, None
            self.cloud.client("cloudformation").delete_stack(StackName=self.name)

    def _on_CreateStack(self, _, send):
        reply = send()
        if self.bad_image or self.launch_failure:
            self.status = "CREATE_IN_PROGRESS"
        if not self.launch_failure:
            self.launch()
        return reply

    def _on_DescribeStacks(self, _, send):
        self._move_on()
        reply = send()
        reply["Stacks"][0]["StackStatus"] = self.status or reply["Stacks"][0]["StackStatus"]
        return reply

    def _on_DeleteStack(self, *_):
        if self.status in ("ROLLBACK_IN_PROGRESS", "UPDATE_IN_PROGRESS", "UPDATE_ROLLBACK_IN_PROGRESS"):
            said = f"Stack [{self.name}] cannot be deleted while in status {self.status}"
            raise ClientError({"Error": {"Code": "ValidationError", "Message": said}}, "DeleteStack")
        self.status = "DELETE_IN_PROGRESS"
        return {}

    def _on_CancelUpdateStack(self, *_):
        assert self.status == "UPDATE_IN_PROGRESS"
        self.status = "UPDATE_ROLLBACK_IN_PROGRESS"
        return {}

    def _on_DescribeStackEvents(self, _, send):
        failed = {"LogicalResourceId": "ServiceApp", "ResourceStatus": "CREATE_FAILED", "ResourceStatusReason": BREAKER}
        return {"StackEvents": [failed, *send()["StackEvents"]]}

    def _on_DescribeScalingActivities(self, _, send):
        reply = send()
        if self.launch_failure:
            reply["Activities"] = [{"StatusCode": "Failed", "StatusMessage": self.launch_failure}]
        return reply

    def _on_ListTasks(self, request, send):
        reply = send()
        if self.bad_image and request["desiredStatus"] == "STOPPED":
            reply["taskArns"].append("stopped")
        return reply

    def _on_DescribeTasks(self, request, send):
        stopped = {
            "group": "service:app",
            "createdAt": datetime.now(timezone.utc),
            "lastStatus": "STOPPED",
            "stopCode": "TaskFailedToStart",
            "stoppedReason": "Task failed to start",
            "containers": [{"name": "app", "reason": PULL}],
        }
        others = send()["tasks"] if request["tasks"] != ["stopped"] else []
        return {"tasks": [*others, stopped] if "stopped" in request["tasks"] else others}
