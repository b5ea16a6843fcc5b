"""A record in SSM that several runs may change at once, without one undoing another's change.

SSM has no conditional overwrite, but it numbers a parameter's versions and keeps the last 100. Each write names the
version that it expects to follow, and counts only if it does. Readers pass over the others. The parameter is never
deleted, since the numbers would start again.
"""

from __future__ import annotations

from collections.abc import Callable, Collection
from typing import Any

from .._host.errors import FleetError
from . import records
from .session import Aws, AwsError, ignoring

Record = dict[str, Any]
ATTEMPTS = 10


def _version(aws: Aws, name: str, keys: Collection[str]) -> tuple[int, Record]:
    parameter = aws.call("ssm:GetParameter", Name=name).get("Parameter")
    if not parameter:
        raise FleetError(f"ssm:GetParameter gave an empty reply for {name}.")
    return parameter["Version"], records.content(parameter, [*keys, "follows"])


def read(aws: Aws, name: str, keys: Collection[str]) -> tuple[int, Record | None]:
    """The number of the newest version, and the newest record that counts."""
    try:
        newest, record = _version(aws, name, keys)
    except AwsError as error:
        if error.code == "ParameterNotFound":
            return 0, None
        raise
    number = newest
    while record.pop("follows") != number - 1:
        if number == 1:
            return newest, None
        number, record = _version(aws, f"{name}:{number - 1}", keys)
    return newest, record


def change(aws: Aws, name: str, keys: Collection[str], edit: Callable[[Record | None], Record | None]) -> None:
    """`edit` is asked again whenever another write came first. It returns None to write nothing."""
    for _attempt in range(ATTEMPTS):
        newest, found = read(aws, name, keys)
        if (wanted := edit(found)) is None:
            return
        with ignoring("TooManyUpdates"):
            if records.write(aws, name, {**wanted, "follows": newest}, overwrite=True) == newest + 1:
                return
    raise FleetError(f"Other writes to the SSM parameter {name} came first {ATTEMPTS} times. Run again.")
