"""A cluster as AWS holds it: its CloudFormation stack, its stored config and its instances."""

from __future__ import annotations

import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass

from .._aws.session import Aws, AwsError, poll, tags_of
from .._host.errors import FleetError, Refusal
from .config import Config

WORKING = ("CREATE_COMPLETE", "UPDATE_COMPLETE", "UPDATE_ROLLBACK_COMPLETE")


@dataclass(frozen=True)
class Cluster:
    name: str
    stack_id: str
    stack_status: str
    version: str
    parameters: Mapping[str, str]

    @property
    def busy(self) -> bool:
        return self.stack_status.endswith("IN_PROGRESS")

    @property
    def status(self) -> str:
        """As `pcluster describe-cluster` gives it."""
        if self.stack_status.startswith("ROLLBACK"):
            return "CREATE_FAILED"
        if self.stack_status.startswith("UPDATE_") and self.stack_status != "UPDATE_COMPLETE":
            return "UPDATE_IN_PROGRESS" if self.busy else "UPDATE_FAILED"
        return self.stack_status


@dataclass(frozen=True)
class Instance:
    id: str
    state: str
    queue: str | None
    public_ip: str | None
    private_ip: str | None

    def as_head_node(self, cluster: Cluster) -> dict[str, str | None]:
        addresses = {"public_ip": self.public_ip, "private_ip": self.private_ip}
        return {"instance_id": self.id, "state": self.state, **addresses, "user": cluster.parameters.get("ClusterUser")}


def find(aws: Aws, name: str) -> Cluster | None:
    if not re.fullmatch(r"[A-Za-z][A-Za-z0-9-]{0,59}", name):
        raise Refusal(f"{name[:80]!r} is not a cluster's name: up to 60 letters, digits and hyphens, led by a letter.")
    try:
        stack = aws.call("cloudformation:DescribeStacks", StackName=name)["Stacks"][0]
    except AwsError as error:
        if error.code == "ValidationError" and "does not exist" in str(error):
            return None
        raise
    version = tags_of(stack).get("parallelcluster:version")
    if not version:
        raise Refusal(f"The CloudFormation stack {name} is not a cluster of ParallelCluster 3.")
    parameters = {item["ParameterKey"]: item["ParameterValue"] for item in stack.get("Parameters", ())}
    return Cluster(name, stack["StackId"], stack["StackStatus"], version, parameters)


def get(aws: Aws, name: str) -> Cluster:
    if found := find(aws, name):
        return found
    raise Refusal(f"There is no cluster {name} in {aws.region}, account {aws.caller['Account']}.")


def await_rest(aws: Aws, name: str, timeout: float) -> Cluster | None:
    """The cluster once CloudFormation is done with it, or None if that deleted it."""
    seen: list[Cluster | None] = []

    def busy() -> str | None:
        seen.append(found := find(aws, name))
        return found.stack_status if found and found.busy else None

    if status := poll(busy, timeout):
        raise FleetError(f"The stack of {name} is still {status} after {timeout:g} seconds. Run again to wait for it.")
    return seen[-1]


def require_working(aws: Aws, cluster: Cluster) -> None:
    if cluster.stack_status in WORKING:
        return
    if cluster.busy:
        way_out = "Run again when that has finished."
    elif cluster.stack_status == "UPDATE_ROLLBACK_FAILED":
        way_out = (
            "Mend what its events name, continue the rollback with `aws cloudformation continue-update-rollback "
            f"--region {aws.region} --stack-name {cluster.name}`, and run again."
        )
    else:
        way_out = "It cannot be used or updated: delete the cluster."
    raise Refusal(f"The stack of {cluster.name} is {cluster.stack_status}. {way_out}")


def failures(aws: Aws, cluster: Cluster) -> list[str]:
    """What failed in the stack's latest operation, in order."""
    found = []
    for event in aws.items("cloudformation:DescribeStackEvents", "StackEvents", 500, StackName=cluster.stack_id):
        status = event["ResourceStatus"]
        if status.endswith("FAILED"):
            found.append(f"{event['LogicalResourceId']} {status}: {event.get('ResourceStatusReason', '')}")
        if event["LogicalResourceId"] == cluster.name and re.fullmatch(r"(CREATE|UPDATE|DELETE)_IN_PROGRESS", status):
            break
    return found[::-1]


def config_text(aws: Aws, cluster: Cluster) -> str | None:
    """At the stack's version, since the newest may be a failed update's. A failed create or delete leaves none."""
    stored = cluster.parameters
    try:
        body: bytes = aws.call(
            "s3:GetObject",
            Bucket=stored.get("ResourcesS3Bucket"),
            Key=f"{stored.get('ArtifactS3RootDirectory')}/configs/cluster-config.yaml",
            VersionId=stored.get("ConfigVersion"),
        )["Body"]
    except AwsError as error:
        if error.code.startswith("NoSuch"):
            return None
        raise
    return body.decode("utf-8-sig")


def config(aws: Aws, cluster: Cluster) -> Config:
    if text := config_text(aws, cluster):
        return Config(text, f"the config of {cluster.name}")
    raise Refusal(
        f"The config of {cluster.name} is gone from the bucket {cluster.parameters.get('ResourcesS3Bucket')}."
    )


def _instances(aws: Aws, cluster: Cluster, node_type: str) -> list[Instance]:
    wanted = {
        "tag:parallelcluster:cluster-name": [cluster.name],
        "tag:parallelcluster:node-type": [node_type],
        "instance-state-name": ["pending", "running", "stopping", "stopped"],
    }
    filters = [{"Name": name, "Values": values} for name, values in wanted.items()]
    return [
        Instance(
            found["InstanceId"],
            found["State"]["Name"],
            tags_of(found).get("parallelcluster:queue-name"),
            found.get("PublicIpAddress"),
            found.get("PrivateIpAddress"),
        )
        for found in aws.items("ec2:DescribeInstances", "Reservations[].Instances[]", Filters=filters)
    ]


def compute_nodes(aws: Aws, cluster: Cluster, queues: Collection[str] | None = None) -> list[Instance]:
    return [node for node in _instances(aws, cluster, "Compute") if queues is None or node.queue in queues]


def head_node(aws: Aws, cluster: Cluster) -> Instance | None:
    return next(iter(_instances(aws, cluster, "HeadNode")), None)


def running_head_node(aws: Aws, cluster: Cluster, consequence: str) -> Instance:
    head = head_node(aws, cluster)
    if head and head.state == "running":
        return head
    state = f"({head.id}) is {head.state}" if head else "is gone"
    raise Refusal(f"The head node of {cluster.name} {state}, so {consequence}")


def describe_nodes(nodes: list[Instance]) -> str:
    queues = sorted({node.queue or "?" for node in nodes})
    return f"{len(nodes)} compute node{'s' * (len(nodes) != 1)} (queue {', '.join(queues)})"
