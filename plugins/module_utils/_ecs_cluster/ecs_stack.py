"""Deploys and removes an ECS cluster's stack."""

from __future__ import annotations

import contextlib
import json
from collections.abc import Mapping
from typing import Any

from .._aws import stacks
from .._aws.session import Aws, AwsError
from .._aws.stacks import Stack
from .._ecs import template
from .._ecs.template import Json
from .._host import times
from .._host.errors import FleetError, Refusal
from .._host.report import Report
from . import ecs_design, ecs_stack_watch
from .ecs_stack_watch import StackWatcher

MAX_TEMPLATE_BYTES = 51200


def _find(aws: Aws, options: Mapping[str, Any], report: Report) -> tuple[Stack | None, Json]:
    stack = stacks.find(aws, options["name"])
    report.values.update(aws.account_and_region, cluster=options["name"])
    if not stack:
        return None, {}
    # boto3 reads a JSON template, and leaves one in YAML as text.
    body = aws.call("cloudformation:GetTemplate", StackName=stack.id)["TemplateBody"]
    if not isinstance(body, dict) or body.get("Metadata", {}).get("gpufleet", {}).get("format") != template.FORMAT:
        raise Refusal(
            f"The stack {stack.name} is someone else's, or from a newer gpufleet.cluster. Choose another name."
        )
    return stack, json.loads(json.dumps(body))


def _without_secrets(body: Json) -> str:
    """A task's environment may hold secrets."""

    def hidden(item: Json) -> Json:
        if "Environment" not in item:
            return item
        return {**item, "Environment": [entry.get("Name") for entry in item["Environment"]]}

    return json.dumps(json.loads(json.dumps(body), object_hook=hidden), indent=2) + "\n" if body else ""


def _changes(before: Json, after: Json) -> list[str]:
    old, new = before.get("Resources", {}), after.get("Resources", {})
    verbs = {name: "add" if name not in old else "remove" if name not in new else "change" for name in {**new, **old}}
    return [f"{verb} {name}" for name, verb in verbs.items() if old.get(name) != new.get(name)]


def summary(aws: Aws, name: str, report: Report) -> list[str]:
    changes = report.values["changes"]
    outcome = "needs no change." if not changes else "would change:" if report.check_mode else "was changed:"
    return [f"The ECS cluster {name}, in {aws}, {outcome}", *changes]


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


def _await_success(aws: Aws, watcher: StackWatcher, report: Report) -> Stack:
    """After a create or an update. A create that has failed leaves nothing that is billed."""
    stack = watcher.wait_until_stable()
    if not stack:
        removed = f"The stack of {watcher.name} was removed before it was complete."
        raise FleetError(" ".join([removed, *watcher.causes]))
    try:
        stacks.require_success(aws, stack, report)
    except FleetError as error:
        parts = [str(error), *watcher.causes]
        if stack.status.startswith("ROLLBACK_"):
            parts.append(_clean_up(watcher, stack))
        raise FleetError(" ".join(parts)) from error
    return stack


def _clean_up(watcher: StackWatcher, stack: Stack) -> str:
    if stack.status == "ROLLBACK_FAILED":
        try:
            watcher.remove(stack)
        except FleetError as error:
            return f"What it made could not be removed. {error}"
    return "What it made is removed. Run again once the cause is fixed."


def _warn_of_scaling(aws: Aws, group: str, report: Report) -> None:
    """A policy that does not allow this call still deploys."""
    with contextlib.suppress(AwsError):
        if failure := ecs_stack_watch.scaling_failure(aws, group):
            report.warnings.append(failure)


def _refuse_foreign_cluster(aws: Aws, name: str) -> None:
    if any(found["status"] == "ACTIVE" for found in aws.call("ecs:DescribeClusters", clusters=[name])["clusters"]):
        raise Refusal(f"There is an ECS cluster {name} already, which is not from this role. Choose another name.")


def present(aws: Aws, options: Mapping[str, Any], report: Report) -> None:
    stack, before = _find(aws, options, report)
    if stack and stack.busy and not report.check_mode:
        earlier = StackWatcher(aws, options, _service_names(before), report)
        ended = earlier.wait_until_stable()
        if earlier.causes and (not ended or "ROLLBACK" in ended.status):
            report.warnings.append(" ".join(["An earlier deploy has failed.", *earlier.causes]))
        stack, before = _find(aws, options, report)
    # A create that was rolled back leaves a stack that can only be deleted.
    failed = stack if stack and stack.status.startswith("ROLLBACK_") else None
    remains = StackWatcher(aws, options, _service_names(before), report)
    if failed:
        remains.refuse_ending_others()
        stack, before = None, {}
    if stack:
        stacks.require_usable(aws, stack)
    elif not failed or failed.status == "ROLLBACK_COMPLETE":
        _refuse_foreign_cluster(aws, options["name"])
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
        report.change(_without_secrets(before), _without_secrets(after))
    if changes and not report.check_mode:
        if failed:
            remains.remove(failed)
        watcher = StackWatcher(aws, options, _service_names(after), report, since=times.now())
        action = "cloudformation:UpdateStack" if stack else "cloudformation:CreateStack"
        aws.call(action, StackName=design.name, TemplateBody=body, Capabilities=["CAPABILITY_IAM"])
        stack = _await_success(aws, watcher, report)
    outputs = stack.outputs if stack else {}
    report.values.update(auto_scaling_group=outputs.get("AutoScalingGroup"), log_group=outputs.get("LogGroup"))
    if "AutoScalingGroup" in outputs:
        _warn_of_scaling(aws, outputs["AutoScalingGroup"], report)


def _end_update(aws: Aws, stack: Stack, watcher: StackWatcher, report: Report) -> None:
    """CloudFormation deletes no stack during an update or its rollback."""
    if stack.status == "UPDATE_IN_PROGRESS" and not watcher.tasks_of_others():
        try:
            aws.call("cloudformation:CancelUpdateStack", StackName=stack.id)
            report.changed = True
        except AwsError as error:
            report.warnings.append(f"The stack's update could not be cancelled, so it is waited for. {error}")
    watcher.wait_until_stable()


def absent(aws: Aws, options: Mapping[str, Any], report: Report) -> None:
    stack, before = _find(aws, options, report)
    if stack and stack.busy and stack.status.startswith("UPDATE_") and not report.check_mode:
        _end_update(aws, stack, StackWatcher(aws, options, _service_names(before), report), report)
        stack, before = _find(aws, options, report)
    report.values["changes"] = _changes(before, {})
    if not stack:
        return
    watcher = StackWatcher(aws, options, _service_names(before), report)
    watcher.refuse_ending_others()
    report.change(_without_secrets(before), "")
    if report.check_mode:
        return
    if stack.status == "ROLLBACK_IN_PROGRESS":
        stack = watcher.wait_until_stable()
    if stack:
        watcher.remove(stack)
