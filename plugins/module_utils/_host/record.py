"""The maintenance record: what a run set out to do, so that the next one can finish it."""

from __future__ import annotations

import json
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

from . import files
from .errors import Refusal

PATH = Path("/var/lib/gpufleet/maintenance.json")
FORMAT = 1


@dataclass(frozen=True)
class Record:
    # The Slurm node that we drained.
    held_node: str | None = None
    # Deleting a node forgets its drain. This is the reason to put back.
    reason_to_restore: str | None = None
    # Services that may not have read their new files yet.
    stale_services: tuple[str, ...] = ()


def load() -> Record:
    text = files.read(PATH)
    if text is None:
        return Record()
    try:
        stored = json.loads(text)
        if stored["format"] != FORMAT:
            raise Refusal(
                f"{PATH} has format {stored['format']}, from a newer gpufleet.cluster. Upgrade the collection."
            )
        return Record(stored["held_node"], stored["reason_to_restore"], tuple(stored["stale_services"]))
    except (ValueError, KeyError, TypeError, RecursionError) as error:
        raise Refusal(
            f"{PATH} is damaged ({error!r}). Check the node's drain by hand, then remove the file."
        ) from error


def update(**changes: Any) -> None:
    record = replace(load(), **changes)
    if record == Record():
        PATH.unlink(missing_ok=True)
    else:
        files.replace(PATH, (json.dumps({"format": FORMAT, **asdict(record)}, indent=2) + "\n").encode())
