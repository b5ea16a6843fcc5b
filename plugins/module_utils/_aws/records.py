"""Records in SSM Parameter Store, in which a run tells the next run what it has begun."""

from __future__ import annotations

import hashlib
import json
import re
from collections.abc import Collection, Mapping
from typing import Any

from .._host.errors import Refusal
from .session import Aws, Reply, ignoring

FORMAT = 1


def path(*parts: str) -> str:
    """SSM takes few characters in a name, so any other text is told apart by its digest."""

    def segment(text: str) -> str:
        plain = re.sub(r"[^A-Za-z0-9_.-]", "_", text)[:100]
        return text if plain == text else f"{plain}-{hashlib.sha256(text.encode()).hexdigest()[:16]}"

    return "/gpufleet/" + "/".join(map(segment, parts))


def content(parameter: Reply, keys: Collection[str], added: Collection[str] = ()) -> dict[str, Any]:
    """`added` are those of the keys that earlier releases did not write."""
    try:
        record = json.loads(parameter["Value"])
        if record["format"] == FORMAT:
            return {key: record.get(key) if key in added else record[key] for key in keys}
    except (ValueError, KeyError, TypeError):
        pass
    raise Refusal(
        f"The SSM parameter {parameter['Name']} is not a record of format {FORMAT}. "
        "A newer gpufleet.cluster wrote it, or someone edited it."
    )


def read(aws: Aws, name: str, keys: Collection[str], added: Collection[str] = ()) -> dict[str, Any] | None:
    with ignoring("ParameterNotFound"):
        return content(aws.call("ssm:GetParameter", Name=name)["Parameter"], keys, added)
    return None


def read_folder(aws: Aws, folder: str, keys: Collection[str], added: Collection[str] = ()) -> dict[str, dict[str, Any]]:
    found = aws.items("ssm:GetParametersByPath", "Parameters", Path=folder)
    return {parameter["Name"]: content(parameter, keys, added) for parameter in found}


def write(aws: Aws, name: str, record: Mapping[str, object], overwrite: bool) -> int | None:
    """Returns the number of the version that it made."""
    value = json.dumps({"format": FORMAT, **record})
    return aws.call("ssm:PutParameter", Name=name, Value=value, Type="String", Overwrite=overwrite).get("Version")


def delete(aws: Aws, name: str) -> None:
    """Sent once: a repeat could delete the record that another run has written meanwhile."""
    with ignoring("ParameterNotFound"):
        aws.call_once("ssm:DeleteParameter", Name=name)
