"""The compute fleet's status: an item in DynamoDB, which we request and the head node carries out."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass

from .._aws.session import Aws, AwsError, poll
from .._aws.stacks import Stack
from .._host import times
from .._host.errors import FleetError, Refusal
from .._host.report import Report
from . import hold, prepaid, stack
from .hold import ClusterHold

KEY = {"Id": {"S": "COMPUTE_FLEET"}}
PROTECTED = "PROTECTED"


@dataclass(frozen=True)
class Way:
    requested: str
    underway: str
    reached: str

    def covers(self, status: str) -> bool:
        return status in (self.requested, self.underway, self.reached)


START = Way("START_REQUESTED", "STARTING", "RUNNING")
STOP = Way("STOP_REQUESTED", "STOPPING", "STOPPED")
WAYS: Mapping[str, Way] = {"running": START, "stopped": STOP}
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
    place, stamp = ("#status", "#time") if _is_flat(cluster) else ("#data.#status", "#data.#time")
    names = {"#data": "Data", "#status": "status", "#time": "lastStatusUpdatedTime"}
    aws.call(
        "dynamodb:UpdateItem",
        TableName=table_of(cluster),
        Key=KEY,
        UpdateExpression=f"SET {place} = :new, {stamp} = :now",
        ConditionExpression=f"{place} = :seen",
        ExpressionAttributeNames={"#status": "Status", "#time": "LastUpdatedTime"} if _is_flat(cluster) else names,
        ExpressionAttributeValues={":new": {"S": requested}, ":now": {"S": str(times.now())}, ":seen": {"S": seen}},
    )


def _request(aws: Aws, cluster: Stack, way: Way, seen: str) -> None:
    for _ in range(3):
        try:
            return None if way.covers(seen) else _write(aws, cluster, seen, way.requested)
        except AwsError as error:
            if error.code != "ConditionalCheckFailedException":
                raise
        # The head node moving on is no reason to give up. Someone else's request is.
        former, seen = seen, status(aws, cluster)
        if not way.covers(seen) and not (STOP if way == START else START).covers(former):
            break
    raise FleetError(f"Something else changed the fleet of {cluster.name} to {seen} meanwhile. Run again.")


def request(held: ClusterHold, cluster: Stack, way: Way, seen: str) -> None:
    with held.sending("a request for the fleet is being written"):
        _request(held.aws, cluster, way, seen)


def await_status(aws: Aws, cluster: Stack, way: Way, timeout: float) -> None:
    def not_there() -> str | None:
        found = status(aws, cluster)
        if found == PROTECTED:
            raise FleetError(protected_message(cluster))
        if not way.covers(found):
            raise FleetError(f"Something else changed the fleet of {cluster.name} to {found} while this run waited.")
        return None if found == way.reached else found

    if found := poll(not_there, timeout):
        cause = (
            "has not taken the request up, so clusterstatusmgtd may be dead"
            if found == way.requested
            else "is not done"
        )
        raise FleetError(
            f"The fleet of {cluster.name} is still {found} after {timeout:g} seconds: the head node {cause}. See "
            "/var/log/parallelcluster/clusterstatusmgtd there. The request stands, and is carried out when it can be."
        )


@dataclass(frozen=True)
class Consent:
    terminate: bool
    restart_protected: bool


def ensure(aws: Aws, name: str, way: Way, consent: Consent, timeout: float | None, report: Report) -> None:
    stack.existing(aws, name)
    # The policy that 1.2.0 documented for this module allows nothing in SSM.
    with hold.for_module(aws, name, "pcluster_fleet", timeout or 0, report, may_be_denied=True) as held:
        _ensure(held, way, consent, timeout, report)


def _ensure(held: ClusterHold, way: Way, consent: Consent, timeout: float | None, report: Report) -> None:
    aws, name = held.aws, held.name
    cluster = stack.working(aws, name, None if report.check_mode else timeout)
    seen = report.values["status"] = status(aws, cluster)
    if way == STOP:
        report.warnings += prepaid.idle_warnings(aws, cluster)
    if seen == way.reached:
        return
    orphans = f" To terminate its nodes all the same: pcluster delete-cluster-instances -n {name} -r {aws.region}"
    stack.running_head_node(
        aws, cluster, "nothing would carry out the request. Start it first." + orphans * (way == STOP)
    )
    if not way.covers(seen):
        if seen == PROTECTED and way == START and not consent.restart_protected:
            raise Refusal(
                f"{protected_message(cluster)} Once that is mended, set restart_protected, or for the playbook "
                "pcluster_capacity_restart_protected."
            )
        if way == STOP and not consent.terminate and (nodes := stack.compute_nodes(aws, cluster)):
            raise Refusal(
                f"Stopping the fleet of {name} terminates {stack.describe_nodes(nodes)} at once, with their jobs. "
                "If that is intended, set allow_terminate, or for the playbook pcluster_capacity_allow_terminate."
            )
        report.change({"status": seen}, {"status": way.reached})
        if not report.check_mode:
            request(held, cluster, way, seen)
        report.values["status"] = way.requested
    if timeout is not None:
        if not report.check_mode:
            await_status(aws, cluster, way, timeout)
        report.values["status"] = way.reached
