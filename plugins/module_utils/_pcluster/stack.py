"""A cluster as AWS holds it: its CloudFormation stack, its stored config and its instances."""

from __future__ import annotations

from dataclasses import dataclass
from datetime import datetime

from .._aws import stacks
from .._aws.session import Aws, AwsError, tags_of
from .._aws.stacks import Stack
from .._host import wording
from .._host.errors import Refusal

VERSION_TAG = "parallelcluster:version"


def version_of(cluster: Stack) -> str:
    return cluster.tags[VERSION_TAG]


def status_of(cluster: Stack | None) -> str:
    """As `pcluster describe-cluster` gives it."""
    if not cluster:
        return "DELETE_COMPLETE"
    if cluster.status.startswith("ROLLBACK"):
        return "CREATE_FAILED"
    if cluster.status.startswith("UPDATE_") and cluster.status != "UPDATE_COMPLETE":
        return "UPDATE_IN_PROGRESS" if cluster.busy else "UPDATE_FAILED"
    return cluster.status


@dataclass(frozen=True)
class Instance:
    id: str
    state: str
    queue: str | None
    resource: str | None
    launched: datetime
    public_ip: str | None
    private_ip: str | None

    def as_head_node(self, cluster: Stack) -> dict[str, str | None]:
        addresses = {"public_ip": self.public_ip, "private_ip": self.private_ip}
        return {"instance_id": self.id, "state": self.state, **addresses, "user": cluster.parameters.get("ClusterUser")}


def find(aws: Aws, name: str, timeout: float | None = None) -> Stack | None:
    """With `timeout`, once CloudFormation is done with it."""
    found = stacks.find(aws, name)
    if found and VERSION_TAG not in found.tags:
        raise Refusal(f"The CloudFormation stack {name} is not a cluster of ParallelCluster 3.")
    return stacks.wait_until_stable(aws, name, timeout) if found and found.busy and timeout is not None else found


def existing(aws: Aws, name: str, timeout: float | None = None) -> Stack:
    found = find(aws, name, timeout)
    if not found:
        raise Refusal(f"There is no cluster {name} in {aws.region}, account {aws.caller['Account']}.")
    return found


def usable(aws: Aws, name: str, timeout: float | None = None) -> Stack:
    found = existing(aws, name, timeout)
    stacks.require_usable(aws, found)
    return found


def config_text(aws: Aws, cluster: Stack) -> str | None:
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


def _instances(aws: Aws, cluster: Stack, node_type: str) -> list[Instance]:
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
            tags_of(found).get("parallelcluster:compute-resource-name"),
            found["LaunchTime"],
            found.get("PublicIpAddress"),
            found.get("PrivateIpAddress"),
        )
        for found in aws.items("ec2:DescribeInstances", "Reservations[].Instances[]", Filters=filters)
    ]


def compute_nodes(aws: Aws, cluster: Stack) -> list[Instance]:
    return _instances(aws, cluster, "Compute")


def head_node(aws: Aws, cluster: Stack) -> Instance | None:
    return next(iter(_instances(aws, cluster, "HeadNode")), None)


def running_head_node(aws: Aws, cluster: Stack, consequence: str) -> Instance:
    head = head_node(aws, cluster)
    if head and head.state == "running":
        return head
    state = f"({head.id}) is {head.state}" if head else "is gone"
    raise Refusal(f"The head node of {cluster.name} {state}, so {consequence}")


def describe_nodes(nodes: list[Instance]) -> str:
    queues = sorted({node.queue or "?" for node in nodes})
    return f"{wording.counted(len(nodes), 'compute node')} (queue {', '.join(queues)})"
