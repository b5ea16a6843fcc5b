"""CloudFormation as pcluster uses it. A stack takes its parameters from the real template, and builds nothing of it."""

from __future__ import annotations

import secrets
from dataclasses import dataclass, field

from lab.cloud.query import ApiError, Fields
from lab.cloud.reservations import ACCOUNT, now
from lab.settings import REGION


@dataclass
class Stack:
    name: str
    tags: list[Fields]
    template_url: str | None
    id: str = ""
    status: str = ""
    parameters: dict[str, str] = field(default_factory=dict)
    events: list[Fields] = field(default_factory=list)

    def note(self, resource: str, status: str, reason: str = "") -> None:
        event = {"StackId": self.id, "EventId": secrets.token_hex(), "StackName": self.name, "Timestamp": now()}
        self.events.insert(
            0, event | {"LogicalResourceId": resource, "ResourceStatus": status, "ResourceStatusReason": reason}
        )
        if resource == self.name:
            self.status = status


class Stacks:
    def __init__(self) -> None:
        self.all: dict[str, Stack] = {}

    def knows(self, name: str) -> bool:
        """Any other stack is moto's."""
        return any(name in (stack.name, stack.id) for stack in self.all.values())

    def _get(self, request: Fields) -> Stack:
        for stack in self.all.values():
            if request["StackName"] in (stack.name, stack.id):
                return stack
        raise ApiError("ValidationError", f"Stack with id {request['StackName']} does not exist")

    def describe_stacks(self, request: Fields) -> Fields:
        named = [self._get(request)] if "StackName" in request else self.all.values()
        return {"Stacks": [self._describe(stack) for stack in named]}

    def _describe(self, stack: Stack) -> Fields:
        parameters = [{"ParameterKey": key, "ParameterValue": value} for key, value in stack.parameters.items()]
        times = {"CreationTime": stack.events[-1]["Timestamp"], "LastUpdatedTime": stack.events[0]["Timestamp"]}
        described = {"StackId": stack.id, "StackName": stack.name, "StackStatus": stack.status, "Tags": stack.tags}
        return {**described, **times, "Parameters": parameters}

    def describe_stack_events(self, request: Fields) -> Fields:
        return {"StackEvents": self._get(request).events}

    def describe_stack_resources(self, request: Fields) -> Fields:
        self._get(request)
        return {"StackResources": []}

    def create_stack(self, request: Fields) -> Fields:
        name = request["StackName"]
        if name in self.all:
            raise ApiError("AlreadyExistsException")
        stack = self.all[name] = Stack(name, request["Tags"], request.get("TemplateURL"))
        stack.id = f"arn:aws:cloudformation:{REGION}:{ACCOUNT}:stack/{name}/{secrets.token_hex(8)}"
        stack.note(name, "CREATE_IN_PROGRESS", "User Initiated")
        return {"StackId": stack.id}

    def update_stack(self, request: Fields) -> Fields:
        stack = self._get(request)
        if stack.status not in ("CREATE_COMPLETE", "UPDATE_COMPLETE", "UPDATE_ROLLBACK_COMPLETE"):
            raise ApiError("ValidationError", f"Stack:{stack.id} is in {stack.status} state and can not be updated.")
        stack.template_url = request["TemplateURL"]
        stack.note(stack.name, "UPDATE_IN_PROGRESS", "User Initiated")
        return {"StackId": stack.id}

    def continue_update_rollback(self, request: Fields) -> Fields:
        stack = self._get(request)
        stack.note(stack.name, "UPDATE_ROLLBACK_COMPLETE")
        return {}

    def delete_stack(self, request: Fields) -> Fields:
        stack = self._get(request)
        stack.note(stack.name, "DELETE_IN_PROGRESS", "User Initiated")
        return {}
