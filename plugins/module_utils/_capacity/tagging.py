"""The tags of a reservation or a block."""

from __future__ import annotations

from collections.abc import Mapping

from .._aws.session import Aws, tag_list
from .._host.errors import Refusal
from .reservations import Reservation

RESERVED = ("aws:", "gpufleet:")


def checked(given: Mapping[str, object] | None, name: str | None) -> dict[str, str]:
    tags = {str(key): str(value) for key, value in (given or {}).items()}
    if name is not None and (not name.strip() or tags.setdefault("Name", name) != name):
        raise Refusal("name must not be empty, and is the tag Name: leave that out of tags.")
    if reserved := [key for key in tags if key.startswith(RESERVED)]:
        raise Refusal(f"The tag {reserved[0]} has a reserved prefix.")
    return tags


def merged(current: Reservation, tags: Mapping[str, str], purge: bool = False) -> dict[str, str]:
    kept = {key: value for key, value in current.tags.items() if not purge or key == "Name" or key.startswith(RESERVED)}
    return {**kept, **tags}


def write(aws: Aws, current: Reservation, wanted: Mapping[str, str]) -> None:
    if added := {key: value for key, value in wanted.items() if current.tags.get(key) != value}:
        aws.call("ec2:CreateTags", Resources=[current.id], Tags=tag_list(added))
    if removed := [{"Key": key} for key in current.tags if key not in wanted]:
        aws.call("ec2:DeleteTags", Resources=[current.id], Tags=removed)
