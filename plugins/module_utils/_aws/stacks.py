"""CloudFormation stacks."""

from __future__ import annotations

import re
from collections.abc import Mapping
from dataclasses import dataclass

from .._host.errors import FleetError, Refusal
from .._host.report import Report
from .session import Aws, AwsError, Reply, poll_until, tags_of

USABLE = ("CREATE_COMPLETE", "UPDATE_COMPLETE", "UPDATE_ROLLBACK_COMPLETE")


@dataclass(frozen=True)
class Stack:
    name: str
    id: str
    status: str
    parameters: Mapping[str, str]
    outputs: Mapping[str, str]
    tags: Mapping[str, str]

    @property
    def busy(self) -> bool:
        return self.status.endswith("IN_PROGRESS")


def find(aws: Aws, name: str) -> Stack | None:
    if not re.fullmatch(r"[A-Za-z][A-Za-z0-9-]{0,59}", name):
        raise Refusal(f"{name[:80]!r} is not a cluster's name: up to 60 letters, digits and hyphens, led by a letter.")
    try:
        found = aws.call("cloudformation:DescribeStacks", StackName=name)["Stacks"][0]
    except AwsError as error:
        if error.code == "ValidationError" and "does not exist" in str(error):
            return None
        raise
    return _parse(found)


def list_all(aws: Aws) -> list[Stack]:
    return [_parse(found) for found in aws.items("cloudformation:DescribeStacks", "Stacks")]


def _parse(found: Reply) -> Stack:
    parameters = {item["ParameterKey"]: item["ParameterValue"] for item in found.get("Parameters", ())}
    outputs = {item["OutputKey"]: item["OutputValue"] for item in found.get("Outputs", ())}
    return Stack(found["StackName"], found["StackId"], found["StackStatus"], parameters, outputs, tags_of(found))


def wait_until_stable(aws: Aws, name: str, timeout: float) -> Stack | None:
    """The stack once CloudFormation is done with it, or None if that deleted it."""
    found = poll_until(lambda: find(aws, name), timeout, lambda stack: not (stack and stack.busy))
    if found and found.busy:
        raise FleetError(
            f"The stack of {name} is still {found.status} after {timeout:g} seconds. Run again to wait for it."
        )
    return found


def require_usable(aws: Aws, stack: Stack) -> None:
    if stack.status in USABLE:
        return
    if stack.busy:
        fix = "Run again when that has finished."
    elif stack.status == "UPDATE_ROLLBACK_FAILED":
        fix = (
            "Fix what its events name, continue the rollback with `aws cloudformation continue-update-rollback "
            f"--region {aws.region} --stack-name {stack.name}`, and run again."
        )
    else:
        fix = "It cannot be used or updated: delete the cluster."
    raise Refusal(f"The stack of {stack.name} is {stack.status}. {fix}")


def _failures(aws: Aws, stack: Stack) -> list[str]:
    """What failed in the stack's latest operation, in order."""
    found = []
    for event in aws.items("cloudformation:DescribeStackEvents", "StackEvents", 500, StackName=stack.id):
        status = event["ResourceStatus"]
        if status.endswith("FAILED"):
            found.append(f"{event['LogicalResourceId']} {status}: {event.get('ResourceStatusReason', '')}")
        if event["LogicalResourceId"] == stack.name and re.fullmatch(r"(CREATE|UPDATE|DELETE)_IN_PROGRESS", status):
            break
    return found[::-1]


def require_success(aws: Aws, stack: Stack | None, report: Report) -> None:
    """Fails, with the stack's events, unless its latest operation succeeded."""
    if stack and stack.status not in ("CREATE_COMPLETE", "UPDATE_COMPLETE"):
        events = report.values["events"] = _failures(aws, stack)
        raise FleetError(f"The stack of {stack.name} ended in {stack.status}. {' '.join(events[:5])}")
