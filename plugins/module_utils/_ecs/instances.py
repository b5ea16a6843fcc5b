"""Container instances and their tasks, through ECS's API."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from .._aws.session import Aws, Reply
from .._host import wording
from .._host.errors import FleetError


def read(aws: Aws, kind: str, cluster: str, arns: Sequence[str]) -> Iterator[Reply]:
    key = kind[0].lower() + kind[1:]
    for start in range(0, len(arns), 100):
        asked = arns[start : start + 100]
        reply = aws.call(f"ecs:Describe{kind}", cluster=cluster, **{key: asked})
        failures = reply.get("failures", ())
        # Only MISSING means that ECS no longer has it.
        if odd := [each for each in failures if each.get("reason") != "MISSING"]:
            raise FleetError(f"ECS did not describe {odd[0].get('arn')}: {odd[0].get('reason')}.")
        if len(reply.get(key, ())) + len(failures) < len(set(asked)):
            raise FleetError(f"ECS's answer to Describe{kind} leaves out some of the {len(asked)} that were asked for.")
        yield from reply.get(key, ())


def listed(aws: Aws, cluster: str, **narrowing: Any) -> list[Reply]:
    arns = aws.items("ecs:ListContainerInstances", "containerInstanceArns", cluster=cluster, **narrowing)
    return list(read(aws, "ContainerInstances", cluster, [str(arn) for arn in arns]))


def live_tasks(aws: Aws, cluster: str, instance_arn: str | None = None) -> list[Reply]:
    """Also those that are told to stop and have not yet."""
    arns = [
        str(arn)
        for status in ("RUNNING", "STOPPED")
        for arn in aws.items(
            "ecs:ListTasks", "taskArns", cluster=cluster, containerInstance=instance_arn, desiredStatus=status
        )
    ]
    found = read(aws, "Tasks", cluster, list(dict.fromkeys(arns)))
    return [task for task in found if task["lastStatus"] != "STOPPED"]


def service_of(task: Reply) -> str | None:
    group = str(task.get("group", ""))
    return group.removeprefix("service:") if group.startswith("service:") else None


def tasks(aws: Aws, cluster: str, instance_arn: str | None = None) -> list[dict[str, Any]]:
    return [
        {
            "id": task["taskArn"].rpartition("/")[2],
            "task_definition": task["taskDefinitionArn"].rpartition("/")[2],
            "status": task["lastStatus"],
            "service": service_of(task),
        }
        for task in live_tasks(aws, cluster, instance_arn)
    ]


def describe(found: Sequence[Mapping[str, Any]]) -> str:
    shown = [f"{task['id']} ({task['task_definition']})" for task in found]
    return wording.some(shown, 10)


def set_attributes(aws: Aws, cluster: str, arn: str, before: Mapping[str, str], after: Mapping[str, str]) -> None:
    target = {"targetType": "container-instance", "targetId": arn.rpartition("/")[2]}
    dropped = {name: value for name, value in before.items() if name not in after}
    if gone := [{"name": name, **({"value": value} if value else {}), **target} for name, value in dropped.items()]:
        aws.call("ecs:DeleteAttributes", cluster=cluster, attributes=gone)
    if new := [{"name": name, "value": value, **target} for name, value in after.items() if before.get(name) != value]:
        aws.call("ecs:PutAttributes", cluster=cluster, attributes=new)


def set_status(aws: Aws, cluster: str, arn: str, status: str) -> None:
    reply = aws.call("ecs:UpdateContainerInstancesState", cluster=cluster, containerInstances=[arn], status=status)
    if reply.get("failures"):
        raise FleetError(f"ECS did not set {arn} {status}: {reply['failures'][0].get('reason')}.")
