"""The compute fleet's status: an item in DynamoDB, which we request and the head node carries out."""

from __future__ import annotations

import re
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from .._aws.session import Aws, AwsError, ignoring, poll
from .._aws.stacks import Stack
from .._capacity import purchase, reservations
from .._host import times
from .._host.errors import FleetError, Refusal
from .._host.report import Report
from . import stack
from .hold import ClusterHold

KEY = {"Id": {"S": "COMPUTE_FLEET"}}
PROTECTED = "PROTECTED"


@dataclass(frozen=True)
class Direction:
    requested: str
    underway: str
    reached: str

    def includes(self, status: str) -> bool:
        return status in (self.requested, self.underway, self.reached)


START = Direction("START_REQUESTED", "STARTING", "RUNNING")
STOP = Direction("STOP_REQUESTED", "STOPPING", "STOPPED")
TRANSITIONS = (START.requested, START.underway, STOP.requested, STOP.underway)


def _is_flat(cluster: Stack) -> bool:
    return stack.version_of(cluster).startswith(("3.0.", "3.1."))


def table_of(cluster: Stack) -> str:
    return f"parallelcluster-{cluster.name}"


def status(aws: Aws, cluster: Stack) -> str:
    """Where pcluster would say UNKNOWN, this raises the cause."""
    table = table_of(cluster)
    item = aws.call("dynamodb:GetItem", TableName=table, Key=KEY, ConsistentRead=True).get("Item", {})
    found = item.get("Status") if _is_flat(cluster) else item.get("Data", {}).get("M", {}).get("status")
    if not found:
        raise FleetError(
            f"The table {table} holds no fleet status. The head node of a Slurm cluster writes it at first boot."
        )
    return str(found["S"])


def protected_message(cluster: Stack) -> str:
    return (
        f"The fleet of {cluster.name} is PROTECTED: a queue's nodes failed to start 10 times, so it was made inactive. "
        "The likely cause is a failing custom action, image or mount; see /var/log/parallelcluster/clustermgtd on the "
        "head node."
    )


def _write(aws: Aws, cluster: Stack, seen: str, requested: str) -> None:
    """Only if the status is still the one seen, as pcluster does."""
    field, stamp = ("#status", "#time") if _is_flat(cluster) else ("#data.#status", "#data.#time")
    names = {"#data": "Data", "#status": "status", "#time": "lastStatusUpdatedTime"}
    aws.call(
        "dynamodb:UpdateItem",
        TableName=table_of(cluster),
        Key=KEY,
        UpdateExpression=f"SET {field} = :new, {stamp} = :now",
        ConditionExpression=f"{field} = :seen",
        ExpressionAttributeNames={"#status": "Status", "#time": "LastUpdatedTime"} if _is_flat(cluster) else names,
        ExpressionAttributeValues={":new": {"S": requested}, ":now": {"S": str(times.now())}, ":seen": {"S": seen}},
    )


def _request(aws: Aws, cluster: Stack, direction: Direction, seen: str) -> None:
    for _attempt in range(3):
        with ignoring("ConditionalCheckFailedException"):
            return None if direction.includes(seen) else _write(aws, cluster, seen, direction.requested)
        # The head node moving on is no reason to give up. Someone else's request is.
        former, seen = seen, status(aws, cluster)
        if not direction.includes(seen) and not (STOP if direction == START else START).includes(former):
            break
    raise FleetError(f"Something else changed the fleet of {cluster.name} to {seen} meanwhile. Run again.")


def request(held: ClusterHold, cluster: Stack, direction: Direction, seen: str) -> None:
    with held.sending("a request for the fleet is being written"):
        _request(held.aws, cluster, direction, seen)


def await_status(aws: Aws, cluster: Stack, direction: Direction, timeout: float) -> None:
    def not_there() -> str | None:
        found = status(aws, cluster)
        if found == PROTECTED:
            raise FleetError(protected_message(cluster))
        if not direction.includes(found):
            raise FleetError(f"Something else changed the fleet of {cluster.name} to {found} while this run waited.")
        return None if found == direction.reached else found

    if found := poll(not_there, timeout):
        is_untaken = found == direction.requested
        cause = "has not taken the request up, so clusterstatusmgtd may be dead" if is_untaken else "is not done"
        raise FleetError(
            f"The fleet of {cluster.name} is still {found} after {timeout:g} seconds: the head node {cause}. See "
            "/var/log/parallelcluster/clusterstatusmgtd there. The request stands, and is carried out when it can be."
        )


def idle_warnings(aws: Aws, cluster: Stack) -> list[str]:
    """What a stopped fleet goes on costing. Never fails, since a role that may only start and stop cannot read it."""
    try:
        # Searched as text, since stopping a fleet needs no YAML library.
        text = re.sub(r"(?m)(^|\s)#.*", "", stack.config_text(aws, cluster) or "")
        ids = set(re.findall(r"\bcr-[0-9a-f]+\b", text))
        named = [found for found in reservations.list_all(aws) if found.id in ids] if ids else []
    except AwsError as error:
        return [
            f"Whether {cluster.name} has reserved nodes, which are paid for while it is stopped, is unknown. {error}"
        ]
    warnings = []
    for found in (each for each in named if each.seconds_left != 0):
        cost = ""
        with suppress(FleetError):
            cost = purchase.cost_of_time_left(aws, found) if found.is_block else ""
        warnings.append(
            f"The stopped fleet leaves the {'block' if found.is_block else 'reservation'} {found.label} idle. It is "
            f"paid for all the same, until {times.iso(found.end) or 'it is cancelled'}.{cost}"
        )
    return warnings


def ensure(held: ClusterHold, options: Mapping[str, Any], timeout: float | None, report: Report) -> None:
    direction = START if options["state"] == "running" else STOP
    aws, name = held.aws, held.name
    cluster = stack.usable(aws, name, None if report.check_mode else timeout)
    seen = report.values["status"] = status(aws, cluster)
    idle = idle_warnings(aws, cluster) if direction == STOP else []
    report.warnings += idle
    subject = f"The whole compute fleet of {name}, in {aws},"
    if seen == direction.reached:
        report.values["summary"] = [f"{subject} is {seen} already. Nothing was changed.", *idle]
        return
    workaround = f" To terminate its nodes all the same: pcluster delete-cluster-instances -n {name} -r {aws.region}"
    consequence = "nothing would carry out the request. Start it first."
    stack.running_head_node(aws, cluster, consequence + workaround if direction == STOP else consequence)
    nodes = stack.compute_nodes(aws, cluster) if direction == STOP else []
    if not direction.includes(seen):
        if seen == PROTECTED and direction == START and not options["restart_protected"]:
            raise Refusal(
                f"{protected_message(cluster)} Once that is fixed, set restart_protected, or for the playbook "
                "pcluster_capacity_restart_protected."
            )
        if nodes and not options["allow_terminate"]:
            raise Refusal(
                f"Stopping the fleet of {name} terminates {stack.describe_nodes(nodes)} at once, with their jobs. "
                "If that is intended, set allow_terminate, or for the playbook pcluster_capacity_allow_terminate."
            )
        report.change({"status": seen}, {"status": direction.reached})
        if not report.check_mode:
            request(held, cluster, direction, seen)
        report.values["status"] = direction.requested
    if timeout is not None:
        if not report.check_mode:
            await_status(aws, cluster, direction, timeout)
        report.values["status"] = direction.reached
    be = "would be" if report.check_mode else "is being" if timeout is None else "was"
    lost = [f"That {'terminated' if be == 'was' else 'terminates'} {stack.describe_nodes(nodes)}, with any jobs."]
    action = "stopped" if direction == STOP else "started"
    report.values["summary"] = [f"{subject} {be} {action}. It was {seen}.", *(lost if nodes else []), *idle]
