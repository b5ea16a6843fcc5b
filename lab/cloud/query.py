"""AWS's query protocol, checked in both directions against botocore's model."""

from __future__ import annotations

import functools
from collections.abc import Callable, Mapping
from datetime import datetime
from typing import Any
from xml.sax.saxutils import escape

import botocore.session
from botocore.validate import ParamValidator

Fields = dict[str, Any]


class ApiError(Exception):
    def __init__(self, code: str, message: str = "", status: int = 400) -> None:
        super().__init__(message or code)
        self.code, self.status = code, status


@functools.cache
def _model(service: str) -> Any:
    return botocore.session.get_session().get_service_model(service)


def _read(shape: Any, form: dict[str, str], key: str, is_ec2: bool) -> Any:
    """Takes what it reads out of the form."""
    if shape.type_name == "structure":
        found = {}
        for name, member in shape.members.items():
            wire = member.serialization.get("queryName") or member.serialization.get("name", name)
            value = _read(member, form, f"{key}.{wire[0].upper()}{wire[1:]}".lstrip("."), is_ec2)
            found.update({} if value is None else {name: value})
        return found or None
    if shape.type_name == "list":
        items: list[Any] = []
        prefix = key if is_ec2 else f"{key}.member"
        while any(name.startswith(f"{prefix}.{len(items) + 1}") for name in form):
            if (item := _read(shape.member, form, f"{prefix}.{len(items) + 1}", is_ec2)) is None:
                break
            items.append(item)
        form.pop(key, None)
        return items or None
    readers: dict[str, Callable[[str], Any]] = {
        "integer": int,
        "long": int,
        "boolean": "true".__eq__,
        "timestamp": datetime.fromisoformat,
    }
    return readers.get(shape.type_name, str)(form.pop(key)) if key in form else None


def _write(shape: Any, value: Any, is_ec2: bool) -> str:
    def element(name: str, member: Any, item: Any) -> str:
        wire = member.serialization.get("name", name)
        return f"<{wire}>{_write(member, item, is_ec2)}</{wire}>"

    if shape.type_name == "structure":
        return "".join(element(name, shape.members[name], item) for name, item in value.items())
    if shape.type_name == "list":
        return "".join(element("item" if is_ec2 else "member", shape.member, item) for item in value)
    if getattr(shape, "enum", None) and value not in shape.enum:
        raise ValueError(f"{value} is no {shape.name}")
    return escape(
        value.isoformat()
        if isinstance(value, datetime)
        else str(value).lower()
        if isinstance(value, bool)
        else str(value)
    )


def answer(service: str, form: Mapping[str, str], handler: Callable[[Fields], Fields]) -> str:
    action, is_ec2 = form["Action"], service == "ec2"
    operation = _model(service).operation_model(action)
    left = {key: value for key, value in form.items() if key not in ("Action", "Version")}
    request = _read(operation.input_shape, left, "", is_ec2) or {}
    if left or (report := ParamValidator().validate(request, operation.input_shape)).has_errors():
        raise ApiError("InvalidParameter", f"Unknown: {sorted(left)}" if left else report.generate_report())
    if request.get("DryRun"):
        raise ApiError("DryRunOperation", status=412)
    reply, body = handler(request), ""
    if shape := operation.output_shape:
        if (report := ParamValidator().validate(reply, shape)).has_errors():
            raise ValueError(report.generate_report())
        body = _write(shape, reply, is_ec2)
    return f"<{action}Response>{body if is_ec2 else f'<{action}Result>{body}</{action}Result>'}</{action}Response>"


def error_body(service: str, error: ApiError) -> str:
    inner = f"<Error><Code>{error.code}</Code><Message>{escape(str(error))}</Message></Error>"
    wrappers = {"ec2": "<Response><Errors>{}</Errors></Response>", "s3": "{}"}
    return wrappers.get(service, "<ErrorResponse>{}</ErrorResponse>").format(inner)
