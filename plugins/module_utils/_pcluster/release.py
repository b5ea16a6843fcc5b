"""Decides how queues come off a block. Asks AWS nothing."""

from __future__ import annotations

from collections.abc import Collection, Mapping

from .._aws.instance_types import InstanceType
from .._capacity.reservations import Reservation
from .._host.errors import Refusal
from . import attach, queue_edit
from .config import BLOCK, Config, Resource, slurm_setting
from .queue_edit import QueueEdit


def resources_on(
    config: Config, ids: Collection[str] | None, queues: Collection[str], next_id: str | None
) -> list[Resource]:
    """The compute resources that are on these blocks, or with None on any, and in these queues, or with none in any."""
    return [
        resource
        for resource in config.resources()
        if resource.capacity_type == BLOCK
        and resource.reservation_id != next_id
        and (ids is None or resource.reservation_id in ids)
        and (not queues or resource.queue in queues)
    ]


def whole_queues(config: Config, leaving: list[Resource], destination: str) -> list[str]:
    queues = list(dict.fromkeys(resource.queue for resource in leaving))
    for queue in queues:
        if staying := [str(other.reservation_id) for other in config.resources(queue) if other not in leaving]:
            raise Refusal(
                f"{queue} also holds {', '.join(staying)}, and only a whole queue can be {destination}. "
                "To take out this block alone, release it to `removed`."
            )
    return queues


def _change_type(config: Config, queue: str, kind: InstanceType) -> None:
    """Leaves one compute resource, of this type. It is renamed, since a new type under the old name stops the fleet."""
    first, *others = present = config.resources(queue)
    if all(config.instance_types(resource) == [kind.name] for resource in present):
        return
    count = sum(config.count(resource, "MaxCount") for resource in present)
    efa = attach.efa_for(config, first, kind.efa)
    queue_edit.apply(config, QueueEdit(queue, first.name, instance_type=kind.name, count=count, efa=efa))
    for resource in others:
        queue_edit.remove(config, queue, resource.name)
    name = kind.name.replace(".", "-")
    config.set((*first.path, "Name"), f"{name}-2" if name in (resource.name for resource in present) else name)


def to_on_demand_or_spot(
    config: Config,
    leaving: list[Resource],
    destination: str,
    counts: Mapping[str, int | None],
    instance_type: str | None,
    new_type: InstanceType | None = None,
) -> list[str]:
    """Returns warnings. `instance_type` is the block's, for a compute resource that names none."""
    warnings = []
    for queue in whole_queues(config, leaving, destination):
        for resource in config.resources(queue):
            if instance_type and not config.instance_types(resource):
                queue_edit.apply(config, QueueEdit(queue, resource.name, instance_type=instance_type))
        if new_type:
            _change_type(config, queue, new_type)
        queue_edit.apply(config, QueueEdit(queue, capacity_type=destination, count=counts.get(queue)))
        if limit := slurm_setting(config.get(*config.queues()[queue], "CustomSlurmSettings"), "DefaultTime"):
            warnings.append(f"{queue} keeps its DefaultTime of {limit}, for jobs that name no time limit.")
    return warnings


def to_block(
    config: Config,
    leaving: list[Resource],
    block: Reservation,
    counts: Mapping[str, int | None],
    subnets: Mapping[str, str],
    has_efa: bool = False,
) -> list[str]:
    """Returns warnings."""
    for resource in leaving:
        whole = block.size if len(leaving) == 1 and block.id not in config.reservation_ids() else None
        count = counts.get(resource.queue) or whole
        same_type = config.instance_types(resource) in ([], [block.instance_type])
        edit = QueueEdit(
            resource.queue,
            resource.name,
            BLOCK,
            block.id,
            block.instance_type,
            count,
            efa=None if same_type else attach.efa_for(config, resource, has_efa),
            subnet_id=subnets[resource.queue],
        )
        queue_edit.apply(config, edit)
    used = config.share_of(block.id)
    if used > block.size:
        raise Refusal(
            f"{block.id} has {block.size} instances, and the queues need {used}. Give pcluster_capacity_queues."
        )
    idle = block.size - used
    return [f"{idle} of the {block.size} instances of {block.id} are in no queue."] if idle else []
