"""Decides how a block goes behind queues. Asks AWS nothing."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from .._capacity.reservations import Reservation
from .._host import times
from .._host.errors import Refusal
from . import queue_edit
from .config import BLOCK, ONDEMAND, Config, Resource, slurm_setting
from .queue_edit import QueueEdit

# Stands for the id of a block that is not bought yet.
UNBOUGHT = "cr-00000000000000000"


@dataclass(frozen=True)
class Layout:
    """A count of None takes what the other queues leave of the block."""

    queues: Mapping[str, int | None]
    like_queue: str | None = None
    subnet_id: str | None = None
    efa: bool | None = None
    custom_ami: str | None = None
    gpu_health_checks: bool | None = None
    default_time: object = None

    @staticmethod
    def of(options: Mapping[str, Any]) -> Layout:
        return Layout(**{**options, "queues": counts_of(options["queues"] or {})})


def counts_of(given: object) -> dict[str, int | None]:
    """From a mapping, a list of names, or names in one text, as a survey gives them."""
    if isinstance(given, str):
        given = given.replace(",", " ").split()
    if not isinstance(given, (dict, list)):
        raise Refusal("pcluster_capacity_queues must map the names of queues to counts of instances.")
    counts = {str(name): given[name] if isinstance(given, dict) else None for name in given}
    for name, count in counts.items():
        if count is not None and not (str(count).isdecimal() and int(count)):
            raise Refusal(f"The count for the queue {name} is {count!r}. It must be a whole number, 1 or more.")
    return {name: count and int(count) for name, count in counts.items()}


def subnet_choices(config: Config, layout: Layout) -> dict[str, list[str]]:
    """For each queue, the subnets that it could use."""
    choices = {}
    for queue in layout.queues:
        own = config.subnets(config.queues()[queue_edit.model_for(config, queue, layout.like_queue)])
        choices[queue] = [layout.subnet_id] if layout.subnet_id else own
    return choices


def usable_zones(
    choices: Mapping[str, list[str]], zone_of: Mapping[str, str], asked: tuple[str, ...]
) -> tuple[str, ...]:
    by_queue = {queue: {zone_of[subnet] for subnet in subnets} for queue, subnets in choices.items()}
    zones = set.intersection(*by_queue.values(), *([set(asked)] if asked else []))
    if not zones:
        where = "; ".join(f"{queue} in {', '.join(sorted(found))}" for queue, found in by_queue.items())
        raise Refusal(
            f"A block lies in one zone{f', here {asked[0]}' if asked else ''}, and the queues' subnets do not "
            f"({where}). "
            "Set pcluster_capacity_subnet_id to a subnet in the block's zone."
        )
    return tuple(sorted(zones))


def _shares(config: Config, block: Reservation, queues: Mapping[str, int | None]) -> tuple[dict[str, int], list[str]]:
    elsewhere = {
        str(resource): config.count(resource, "MaxCount")
        for resource in config.resources()
        if resource.reservation_id == block.id and resource.queue not in queues
    }
    given = {queue: count for queue, count in queues.items() if count}
    left = block.size - sum(elsewhere.values()) - sum(given.values())
    open_queues = [queue for queue in queues if queue not in given]
    if len(open_queues) > 1:
        raise Refusal(f"The queues {', '.join(open_queues)} have no count. Say how many instances each gets.")
    if left < len(open_queues):
        needed = {**elsewhere, **given, **dict.fromkeys(open_queues, 1)}
        listed = ", ".join(f"{name}: {count}" for name, count in needed.items())
        raise Refusal(f"The block has {block.size} instances, and the queues need more ({listed}). Lower a count.")
    idle = [f"{left} of the block's {block.size} instances are in no queue, and are paid for all the same."]
    return {**given, **dict.fromkeys(open_queues, left)}, idle if left and not open_queues else []


def _default_time(config: Config, queue: str, block: Reservation, layout: Layout) -> object:
    """A job with no limit never fits before the block's end, so it would wait for ever."""
    if layout.default_time is not None:
        return layout.default_time
    model = config.queues()[queue_edit.model_for(config, queue, layout.like_queue)]
    limits = [slurm_setting(config.get(*model, "CustomSlurmSettings"), key) for key in ("DefaultTime", "MaxTime")]
    if any(limit is not None and times.limit_minutes(str(limit), queue) for limit in limits):
        return None
    hours = (block.end - block.start).total_seconds() // 3600 if block.start and block.end else 48
    return times.limit_text(60 * int(max(1, min(24, hours // 2))))


@dataclass(frozen=True)
class Attachment:
    edits: tuple[QueueEdit, ...]
    # Queues that give up their present capacity for the block.
    repointed: tuple[str, ...]
    warnings: tuple[str, ...]
    # Those of them that get EFA without having asked for it.
    gaining_efa: tuple[str, ...] = ()

    def without_new_efa(self) -> Attachment:
        edits = tuple(replace(edit, efa=None) if edit.queue in self.gaining_efa else edit for edit in self.edits)
        return replace(self, edits=edits, gaining_efa=())


def efa_for(config: Config, resource: Resource, has_efa: bool) -> bool | None:
    """For a compute resource that gets other instances: as for a new one, unless the config says no. None leaves it."""
    switch = (*resource.path, "Efa", "Enabled")
    if config.get(*switch) is None:
        return True if has_efa else None
    return None if has_efa else False


def no_efa_warning(queues: Sequence[str], cause: str) -> str:
    return (
        f"{', '.join(queues)} gets no EFA, so jobs across nodes will be much slower: {cause} "
        "To ask for it, set pcluster_capacity_efa."
    )


def decide(config: Config, block: Reservation, layout: Layout, subnets: Mapping[str, str], has_efa: bool) -> Attachment:
    shares, warnings = _shares(config, block, layout.queues)
    edits, repointed, gaining_efa = [], [], []
    for queue, count in shares.items():
        present = config.resources(queue)
        holding = [resource.name for resource in present if resource.reservation_id == block.id]
        if len(holding) > 1:
            raise Refusal(f"{queue} holds {block.id} in {' and '.join(holding)}. Edit it with pcluster_config_queue.")
        # Adding a compute resource disturbs nothing, but only a queue of blocks can take one.
        adds = not holding and (not present or present[0].capacity_type == BLOCK)
        efa = True if layout.efa is None and adds and has_efa else layout.efa
        if not adds and not holding:
            if len(present) > 1:
                raise config.refusal(
                    present[0].queue_path,
                    f"{queue} has several compute resources, and they would all have to be on blocks. Use a new queue.",
                )
            repointed.append(queue)
            if layout.efa is None and (efa := efa_for(config, present[0], has_efa)):
                gaining_efa.append(queue)
            elif layout.efa is None and has_efa and not config.is_true(*present[0].path, "Efa", "Enabled"):
                warnings.append(no_efa_warning([queue], "its config turns EFA off."))
        default_time = _default_time(config, queue, block, layout)
        if default_time is not None and layout.default_time is None:
            warnings.append(
                f"Jobs in {queue} that name no time limit get {default_time}; see pcluster_capacity_default_time."
            )
        edits.append(
            QueueEdit(
                queue=queue,
                compute_resource=f"cb-{block.id[-8:]}" if adds else (holding or [present[0].name])[0],
                capacity_type=BLOCK,
                reservation_id=block.id,
                instance_type=block.instance_type,
                count=count,
                efa=efa,
                custom_ami=layout.custom_ami,
                gpu_health_checks=layout.gpu_health_checks,
                default_time=default_time,
                subnet_id=subnets[queue],
                like_queue=layout.like_queue,
            )
        )
    return Attachment(tuple(edits), tuple(repointed), tuple(warnings), tuple(gaining_efa))


def as_on_demand(config: Config, edits: tuple[QueueEdit, ...]) -> Config:
    """The same change with on-demand instances, which pcluster can validate before the block is bought."""
    result = config.copy()
    for number, edit in enumerate(edits):
        present = config.resources(edit.queue)
        on_demand = replace(edit, capacity_type=ONDEMAND, reservation_id=None, min_count=edit.count)
        if present and present[0].capacity_type == BLOCK:
            # Such a queue takes no on-demand resource. Its own changes are made in place, and the resource in a copy.
            own = QueueEdit(
                edit.queue, custom_ami=edit.custom_ami, default_time=edit.default_time, subnet_id=edit.subnet_id
            )
            queue_edit.apply(result, own)
            queue_edit.apply(result, replace(on_demand, queue=f"gpufleet-dry-run-{number}", like_queue=edit.queue))
        else:
            queue_edit.apply(result, edit)
            queue_edit.apply(result, on_demand)
    return result
