"""Deploys and removes an ECS cluster's stack."""

from __future__ import annotations

import json
from collections.abc import Mapping
from typing import Any

from .._aws import stacks
from .._aws.session import Aws, AwsError
from .._aws.stacks import Stack
from .._ecs import instances, template
from .._ecs.template import Json
from .._host.errors import Refusal
from .._host.report import Report
from . import ecs_design

MAX_TEMPLATE_BYTES = 51200


def _look(aws: Aws, options: Mapping[str, Any], report: Report) -> tuple[Stack | None, Json]:
    stack = stacks.find(aws, options["name"])
    if stack and stack.busy and not report.check_mode:
        stack = stacks.await_rest(aws, stack.name, options["wait_timeout"])
    report.values.update(aws.place, cluster=options["name"])
    if not stack:
        return None, {}
    # boto3 reads a JSON template, and leaves one in YAML as text.
    body = aws.call("cloudformation:GetTemplate", StackName=stack.id)["TemplateBody"]
    if not isinstance(body, dict) or body.get("Metadata", {}).get("gpufleet", {}).get("format") != template.FORMAT:
        raise Refusal(
            f"The stack {stack.name} is someone else's, or from a newer gpufleet.cluster. Choose another name."
        )
    return stack, json.loads(json.dumps(body))


def _shown(body: Json) -> str:
    """A task's environment may hold secrets."""

    def hidden(item: Json) -> Json:
        return (
            {**item, "Environment": [entry.get("Name") for entry in item["Environment"]]}
            if "Environment" in item
            else item
        )

    return json.dumps(json.loads(json.dumps(body), object_hook=hidden), indent=2) + "\n" if body else ""


def _changes(before: Json, after: Json) -> list[str]:
    old, new = before.get("Resources", {}), after.get("Resources", {})
    verbs = {name: "add" if name not in old else "remove" if name not in new else "change" for name in {**new, **old}}
    return [f"{verb} {name}" for name, verb in verbs.items() if old.get(name) != new.get(name)]


def _service_names(body: Json) -> set[str]:
    resources = body.get("Resources", {}).values()
    return {item["Properties"]["ServiceName"] for item in resources if item["Type"] == "AWS::ECS::Service"}


def _check_update(before: Json, after: Json, report: Report) -> None:
    def part(body: Json, name: str) -> Any:
        return body["Resources"][name]["Properties"]

    if part(before, "SecurityGroup")["VpcId"] != part(after, "SecurityGroup")["VpcId"]:
        raise Refusal("A cluster cannot move to another VPC. Deploy one with another name, and remove this one.")
    moved = part(before, "Instances")["VPCZoneIdentifier"] != part(after, "Instances")["VPCZoneIdentifier"]
    if moved or part(before, "LaunchTemplate") != part(after, "LaunchTemplate"):
        report.values["replaces_instances"] = True
        report.warnings.append("This replaces the instances one by one. Each is drained first, for up to 48 hours.")


def _finish(aws: Aws, options: Mapping[str, Any], report: Report) -> Stack | None:
    stack = stacks.await_rest(aws, options["name"], options["wait_timeout"])
    stacks.require_success(aws, stack, report)
    return stack


def _delete(aws: Aws, stack: Stack) -> None:
    """CloudFormation cannot delete a group whose instances ECS has protected, and would try for hours."""
    for resource in aws.items("cloudformation:ListStackResources", "StackResourceSummaries", StackName=stack.id):
        if resource["LogicalResourceId"] == "Instances" and resource.get("PhysicalResourceId"):
            try:
                aws.call(
                    "autoscaling:DeleteAutoScalingGroup",
                    AutoScalingGroupName=resource["PhysicalResourceId"],
                    ForceDelete=True,
                )
            except AwsError as error:
                if error.code != "ValidationError":
                    raise
    aws.call("cloudformation:DeleteStack", StackName=stack.id)


def present(aws: Aws, options: Mapping[str, Any], report: Report) -> None:
    stack, before = _look(aws, options, report)
    # A create that was rolled back leaves an empty stack, which can only be deleted.
    failed = stack if stack and stack.status == "ROLLBACK_COMPLETE" else None
    if failed:
        stack, before = None, {}
    if stack:
        stacks.require_working(aws, stack)
    elif any(
        found["status"] == "ACTIVE"
        for found in aws.call("ecs:DescribeClusters", clusters=[options["name"]])["clusters"]
    ):
        raise Refusal(
            f"There is an ECS cluster {options['name']} already, which is not from this role. Choose another name."
        )
    design = ecs_design.of(aws, options, before["Resources"]["Cluster"]["Metadata"] if before else {}, report.warnings)
    after = template.render(design)
    if options["tasks"] is None and (lost := sorted(_service_names(before) - _service_names(after))):
        raise Refusal(
            f"{design.name} runs {', '.join(lost)}, and with ecs_gpu_cluster_tasks unset the sample replaces that. "
            "Give all the variables that it was deployed with. To end every service, set the tasks to []."
        )
    body = json.dumps(after, separators=(",", ":"))
    if len(body.encode()) > MAX_TEMPLATE_BYTES:
        raise Refusal(
            f"With these tasks the template is larger than CloudFormation's limit of {MAX_TEMPLATE_BYTES} bytes."
        )
    changes = _changes(before, after)
    report.values.update(image_id=design.image_id, changes=changes, replaces_instances=False)
    if changes:
        if stack:
            _check_update(before, after, report)
        report.change(_shown(before), _shown(after))
    if changes and not report.check_mode:
        if failed:
            aws.call("cloudformation:DeleteStack", StackName=failed.id)
            _finish(aws, options, report)
        action = "cloudformation:UpdateStack" if stack else "cloudformation:CreateStack"
        aws.call(action, StackName=design.name, TemplateBody=body, Capabilities=["CAPABILITY_IAM"])
        stack = _finish(aws, options, report)
    outputs = stack.outputs if stack else {}
    report.values.update(auto_scaling_group=outputs.get("AutoScalingGroup"), log_group=outputs.get("LogGroup"))


def absent(aws: Aws, options: Mapping[str, Any], report: Report) -> None:
    stack, before = _look(aws, options, report)
    report.values["changes"] = _changes(before, {})
    if not stack:
        return
    own = _service_names(before)
    try:
        others = [task for task in instances.tasks(aws, stack.name) if task["service"] not in own]
    except AwsError as error:
        if error.code != "ClusterNotFoundException":
            raise
        others = []
    if others and not options["allow_terminate"]:
        raise Refusal(
            f"Removing {stack.name} would end the tasks {instances.describe(others)}. "
            "Set ecs_gpu_cluster_allow_terminate if that is intended."
        )
    report.change(_shown(before), "")
    if not report.check_mode:
        _delete(aws, stack)
        _finish(aws, options, report)
