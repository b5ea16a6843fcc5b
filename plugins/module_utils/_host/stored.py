"""Our own JSON files on a host. Each has a format number, so that no release misreads a later one's."""

from __future__ import annotations

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from .errors import Refusal
from .host import Host

TEXT, TEXT_OR_NULL, NUMBER, FLAG, LIST, OBJECT = (str,), (str, type(None)), (int, float), (bool,), (list,), (dict,)


class Damaged(Refusal):
    """No release can read the file."""

    def __init__(self, path: str | Path, cause: str, way_out: str) -> None:
        super().__init__(f"{path} is damaged: {cause.rstrip('.')}. {way_out}")


def load(
    host: Host, path: str | Path, version: int, kinds: Mapping[str, tuple[type, ...]], way_out: str
) -> dict[str, Any] | None:
    """None if there is no file. `kinds` has the keys that it must hold."""
    data = host.read_bytes(path)
    if data is None:
        return None
    try:
        values = json.loads(data)
    except (ValueError, RecursionError) as error:
        raise Damaged(path, f"it is not JSON ({error})", way_out) from error
    found = values.get("format") if isinstance(values, dict) else None
    if isinstance(found, int) and found > version:
        raise Refusal(f"{path} has format {found}, from a newer gpufleet.cluster. Upgrade the collection.")
    if found != version:
        raise Damaged(path, f"its format is not the number {version}", way_out)
    for key, kind in kinds.items():
        if key not in values:
            raise Damaged(path, f"it lacks {key}", way_out)
        if not isinstance(values[key], kind):
            raise Damaged(path, f"{key} cannot be {json.dumps(values[key])[:80]}", way_out)
    return dict(values)


def save(host: Host, path: Path, version: int, values: Mapping[str, object]) -> None:
    host.replace(path, (json.dumps({"format": version, **values}, indent=2) + "\n").encode())
