"""The Slurm reservations that keep jobs from running past each block's end."""

from __future__ import annotations

from collections.abc import Collection

from .._aws.session import Aws
from .._host import times
from . import block_rules
from .config import Config

PREFIX = "gpufleet-end-"


def describe(aws: Aws, config: Config, block_id: str | None, unguarded: Collection[str]) -> list[dict[str, object]]:
    """`block_id` is the block that this run is about."""
    guards: list[dict[str, object]] = []
    for block in block_rules.look_up(aws, config).values():
        held = [resource for resource in config.resources() if resource.reservation_id == block.id]
        if block.is_block and block.seconds_left:
            nodes = [f"{found.queue}-st-{found.name}-[1-{config.count(found, 'MinCount')}]" for found in held]
            guards.append(
                {
                    "name": PREFIX + block.id,
                    "start_time": times.iso(block.termination),
                    "nodes": nodes,
                    "queues": sorted({resource.queue for resource in held}),
                    "requested": block.id == block_id,
                    "unguarded": block.id in unguarded,
                }
            )
    return guards
