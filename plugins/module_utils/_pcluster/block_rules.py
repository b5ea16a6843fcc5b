"""What pcluster does not check about the reservations that a config names."""

from __future__ import annotations

from collections.abc import Collection, Mapping

from .._aws.session import Aws
from .._capacity import reservations
from .._capacity.reservations import Reservation
from .._host import times
from .._host.errors import Refusal
from .config import BLOCK, TARGET, Config


def look_up(aws: Aws, *configs: Config | None) -> dict[str, Reservation]:
    ids = {found for config in configs if config for found in config.reservation_ids()}
    return {found.id: found for found in reservations.list_all(aws) if found.id in ids} if ids else {}


def check(
    live: Config | None, wanted: Config | None, known: Mapping[str, Reservation], droppable: Collection[str]
) -> list[str]:
    """Returns warnings."""
    had, has = (config.reservation_ids() if config else set() for config in (live, wanted))
    for dropped in sorted(had - has - set(droppable)):
        block = known.get(dropped)
        if block and block.is_block and block.seconds_left:
            raise Refusal(
                f"This would take the block {dropped} ({block.size} x {block.instance_type}, paid until "
                f"{times.iso(block.end)}) out of the cluster. If a playbook added it, start from the cluster's current "
                "config (pcluster_cluster_info). If it is meant, use release_capacity_block, or list it in "
                "allow_drop_blocks."
            )
    return _check_named(wanted, had, known) if wanted else []


def _check_named(wanted: Config, had: Collection[str], known: Mapping[str, Reservation]) -> list[str]:
    warnings = []
    for resource in wanted.resources():
        if not resource.reservation_id:
            continue
        found, where = known.get(resource.reservation_id), (*resource.path, TARGET)
        if not found:
            raise wanted.refusal(
                where,
                f"{resource} names {resource.reservation_id}, which EC2 does not know. It forgets ended reservations, "
                "and pcluster then refuses every update. Point the queue elsewhere: release_capacity_block does that.",
            )
        if found.is_block and resource.capacity_type != BLOCK:
            raise wanted.refusal(
                where, f"{found.id} is a Capacity Block, so {resource.queue} needs CapacityType: {BLOCK}."
            )
        warnings += found.state_warnings
        if not found.usable:
            state = found.state if found.seconds_left != 0 or found.ended else "at its end"
            problem = f"{resource} names {found.id}, which is {state}. Its nodes cannot start."
            if found.id not in had:
                raise wanted.refusal(where, problem)
            warnings.append(problem)
    return warnings
