"""Warnings to read before a block is bought, extended or put behind queues."""

from __future__ import annotations

from collections.abc import Collection

from .._aws import stacks
from .._aws.session import Aws, AwsError
from .._capacity import block as blocks
from .._capacity import overlaps, purchase
from .._capacity.offerings import Offering
from .._capacity.reservations import Reservation
from .._host import times
from .._host.errors import FleetError
from . import block_rules, stack
from .config import Config


def _other_blocks(known: Collection[Reservation], wanted: Config, queue: str, block: Reservation) -> list[Reservation]:
    held = {resource.reservation_id for resource in wanted.resources(queue)}
    return [found for found in known if found.is_block and found.id in held and found.id != block.id]


def _other_clusters(aws: Aws, cluster_name: str, block: Reservation) -> tuple[dict[str, int], list[str]]:
    """How many of the block's instances each has in its config, and warnings for what could not be read."""
    unknown = f"Whether another cluster uses {block.id} is unknown."
    try:
        others = [found for found in stacks.list_all(aws) if stack.VERSION_TAG in found.tags]
    except AwsError as error:
        return {}, [f"{unknown} Listing the stacks also needs cloudformation:ListStacks. {error}"]
    shares, warnings = {}, []
    # Nested stacks have the tag too, and no config.
    for other in (found for found in others if found.name != cluster_name and "ConfigVersion" in found.parameters):
        try:
            text = stack.config_text(aws, other) or ""
            if block.id in text and (share := Config(text, f"the config of {other.name}").share_of(block.id)):
                shares[other.name] = share
        except FleetError as error:
            warnings.append(f"{unknown} The cluster {other.name} could not be read: {error}")
    return shares, warnings


def _used_elsewhere(
    aws: Aws, cluster_name: str, block: Reservation, had: int, wants: int, price: Offering | None
) -> list[str]:
    shares, warnings = _other_clusters(aws, cluster_name, block)
    # Instances that are no cluster's, or another account's, show only in EC2's count.
    taken = max(sum(shares.values()), block.used - had)
    if taken + wants > block.size:
        users = ", ".join(f"the cluster {name} has {count}" for name, count in shares.items())
        paid = f", bought once for {price.cost_of(price.hours)}," if price else ""
        warnings.append(
            f"{taken} of the {block.size} instances of {block.id}{paid} are used outside {cluster_name} "
            f"({users or 'they are running'}). Only {max(0, block.size - taken)} of the {wants} nodes here are sure to "
            "start. Release the block there, or ask for fewer."
        )
    return warnings


def of_purchase(aws: Aws, wanted: Config, queues: Collection[str], block: Reservation, offer: Offering) -> list[str]:
    """`block` is the one that buying the offer would give."""
    known = block_rules.look_up(aws, wanted).values()
    warnings = []
    for queue in queues:
        others = _other_blocks(known, wanted, queue, block)
        warnings += blocks.overlap_warnings(block, offer, others) + overlaps.gaps(queue, block, offer, others)
    return warnings


def of_extension(aws: Aws, wanted: Config, block: Reservation, offer: Offering) -> list[str]:
    known = block_rules.look_up(aws, wanted).values()
    queues = [resource.queue for resource in wanted.resources() if resource.reservation_id == block.id]
    others = [other for queue in queues for other in _other_blocks(known, wanted, queue, block)]
    return blocks.overlap_warnings(block, offer, others)


def of_owned(aws: Aws, cluster_name: str, live: Config, wanted: Config, block: Reservation) -> list[str]:
    """Silent where the cluster has the block already, and is to have no more of it."""
    before, after = (
        {found.queue for found in config.resources() if found.reservation_id == block.id} for config in (live, wanted)
    )
    had, wants = live.share_of(block.id), wanted.share_of(block.id)
    if after <= before and wants <= had:
        return []
    price = purchase.price_paid(aws, block)
    warnings = _used_elsewhere(aws, cluster_name, block, had, wants, price) if wants > had else []
    known = block_rules.look_up(aws, wanted).values()
    for queue in sorted(after - before):
        others = _other_blocks(known, wanted, queue, block)
        if block.start and block.end:
            warnings += overlaps.paid_twice(f"The block {block.id}", block.start, block.end, price, others)
        warnings += overlaps.gaps(queue, block, price, others)
    return warnings


def of_release(aws: Aws, released: Collection[Reservation], following: Reservation | None) -> list[str]:
    warnings = [
        f"{block.id} stays paid for until {times.iso(block.end)}.{purchase.cost_of_time_left(aws, block)}"
        for block in released
        if block.seconds_left
    ]
    if released and following and following.start and following.start > times.now():
        warnings.append(f"The queues have no nodes from now until {following.id} starts, {times.iso(following.start)}.")
    return warnings
