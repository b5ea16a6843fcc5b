"""Plays a cluster's head node: carries out fleet requests, and keeps the static nodes that the config asks for."""

from __future__ import annotations

import time
from dataclasses import dataclass
from datetime import timedelta
from typing import Any

import yaml

from lab.cloud.account import Account
from lab.cloud.reservations import Reservations, now
from lab.cloud.slurm import Slurm
from lab.cloud.stacks import Stack

NEXT_STATUS = {
    "STOP_REQUESTED": "STOPPING",
    "STOPPING": "STOPPED",
    "START_REQUESTED": "STARTING",
    "STARTING": "RUNNING",
}
FLEET = {"Id": {"S": "COMPUTE_FLEET"}}


@dataclass(frozen=True)
class Node:
    """A node whose type or reservation changes is another node, so its instance is replaced."""

    name: str
    queue: str
    resource: str
    instance_type: str
    reservation_id: str | None
    on_block: bool


def static_nodes(config: Any) -> list[Node]:
    return [
        Node(
            f"{queue['Name']}-st-{resource['Name']}-{number}",
            queue["Name"],
            resource["Name"],
            resource.get("InstanceType", "c5.large"),
            (resource.get("CapacityReservationTarget") or queue.get("CapacityReservationTarget", {})).get(
                "CapacityReservationId"
            ),
            queue.get("CapacityType") == "CAPACITY_BLOCK",
        )
        for queue in config["Scheduling"]["SlurmQueues"]
        for resource in queue["ComputeResources"]
        for number in range(1, resource.get("MinCount", 0) + 1)
    ]


class HeadNode:
    def __init__(self, account: Account, reservations: Reservations, stack: Stack, slurm: Slurm | None) -> None:
        self.account, self.reservations, self.stack, self.slurm = account, reservations, stack, slurm
        self.table = f"parallelcluster-{stack.name}"
        self.instances: dict[Node, str] = {}
        # The instances that have not recorded their config yet, and when each was launched.
        self.starting: dict[str, float] = {}
        self.instance_id = account.launch(stack.name, "HeadNode", "c5.large")
        key = [{"AttributeName": "Id", "KeyType": "HASH"}]
        attributes = [{"AttributeName": "Id", "AttributeType": "S"}]
        account.dynamodb.create_table(
            TableName=self.table, KeySchema=key, AttributeDefinitions=attributes, BillingMode="PAY_PER_REQUEST"
        )
        data = {"status": {"S": "RUNNING"}, "lastStatusUpdatedTime": {"S": str(now())}}
        account.dynamodb.put_item(TableName=self.table, Item={**FLEET, "Data": {"M": data}})
        self.load_config()

    def load_config(self) -> None:
        stored = self.stack.parameters
        key = f"{stored['ArtifactS3RootDirectory']}/configs/cluster-config.yaml"
        found = self.account.s3.get_object(
            Bucket=stored["ResourcesS3Bucket"], Key=key, VersionId=stored["ConfigVersion"]
        )
        self.config = yaml.safe_load(found["Body"].read())
        self._keep([node for node in self.instances if node in static_nodes(self.config)])
        if self.slurm:
            self.slurm.configure(self.config)

    def _block_state(self, node: Node) -> str:
        block = self.reservations.all.get(node.reservation_id or "")
        if not node.on_block:
            return "active"
        if not block or block.fields["EndDate"] - timedelta(minutes=30) <= now():
            return "expired"
        return block.current_state

    def _keep(self, wanted: list[Node]) -> None:
        for node in [node for node in self.instances if node not in wanted]:
            self.starting.pop(self.instances[node], None)
            self.account.ec2.terminate_instances(InstanceIds=[self.instances.pop(node)])
            if self.slurm:
                self.slurm.terminate(node.name)
        for node in [node for node in wanted if node not in self.instances]:
            tags = {"queue-name": node.queue, "compute-resource-name": node.resource}
            self.instances[node] = self.account.launch(self.stack.name, "Compute", node.instance_type, tags)
            self.starting[self.instances[node]] = time.monotonic()
            if self.slurm:
                self.slurm.launch(node.name)
        latest = time.monotonic() - self.reservations.knobs.node_start_seconds
        for instance in [instance for instance, launched in self.starting.items() if launched <= latest]:
            data = {"cluster_config_version": {"S": self.stack.parameters["ConfigVersion"]}}
            item = {"Id": {"S": f"CLUSTER_CONFIG.{instance}"}, "Data": {"M": data}}
            self.account.dynamodb.put_item(TableName=self.table, Item=item)
            del self.starting[instance]

    def tick(self) -> None:
        item = self.account.dynamodb.get_item(TableName=self.table, Key=FLEET)["Item"]
        status = item["Data"]["M"]["status"]["S"]
        if self.slurm and status in ("STOPPING", "STARTING"):
            self.slurm.set_partitions("INACTIVE" if status == "STOPPING" else "UP")
        nodes, inactive = static_nodes(self.config), self.slurm.inactive_partitions() if self.slurm else []
        running = status not in ("STOPPING", "STOPPED", "START_REQUESTED")
        waiting = [node for node in nodes if self._block_state(node) != "active"]
        if self.slurm:
            self.slurm.hold(
                {
                    str(block): [n.name for n in waiting if n.reservation_id == block]
                    for block in {n.reservation_id for n in waiting}
                }
            )
        self._keep([node for node in nodes if running and node not in waiting and node.queue not in inactive])
        for name in {node.reservation_id for node in nodes} & set(self.reservations.all):
            self.reservations.all[str(name)].used = sum(node.reservation_id == name for node in self.instances)
        if status in NEXT_STATUS:
            self.account.dynamodb.update_item(
                TableName=self.table,
                Key=FLEET,
                UpdateExpression="SET #data.#status = :next",
                ConditionExpression="#data.#status = :seen",
                ExpressionAttributeNames={"#data": "Data", "#status": "status"},
                ExpressionAttributeValues={":next": {"S": NEXT_STATUS[status]}, ":seen": {"S": status}},
            )

    def delete(self) -> None:
        self._keep([])
        self.account.ec2.terminate_instances(InstanceIds=[self.instance_id])
        self.account.dynamodb.delete_table(TableName=self.table)
