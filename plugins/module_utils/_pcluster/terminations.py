"""Works out which nodes an update takes away. Asks AWS nothing."""

from __future__ import annotations

import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass

from .._capacity.reservations import Reservation
from .._host import wording
from .config import BLOCK, Config, Resource
from .stack import Instance
from .update_plan import Method, UpdatePlan

# For these changes ParallelCluster terminates only the nodes that leave Slurm's config. For any other, it replaces
# every node of the queue.
RESIZE = re.compile(r"Scheduling\.SlurmQueues\[[^]]+\]\.ComputeResources(\[[^]]+\]\.(MinCount|MaxCount))?")


@dataclass(frozen=True)
class Terminations:
    # Every node of these goes.
    queues: tuple[str, ...]
    # In other queues, only the nodes of these names go.
    nodes: Mapping[Resource, list[str]]

    @property
    def node_names(self) -> list[str]:
        return [name for names in self.nodes.values() for name in names]

    @property
    def touched_queues(self) -> list[str]:
        return sorted({*self.queues, *(resource.queue for resource in self.nodes)})

    def __str__(self) -> str:
        whole = [f"all nodes of {', '.join(self.queues)}"] if self.queues else []
        return " and ".join([*whole, wording.some(self.node_names)] if self.nodes else whole)

    def among(self, running: list[Instance]) -> list[Instance]:
        """As many instances as would go. EC2 does not know which node of a compute resource an instance is."""
        leaving = [instance for instance in running if instance.queue in self.queues]
        for resource, names in self.nodes.items():
            in_queue = [instance for instance in running if instance.queue == resource.queue]
            leaving += [instance for instance in in_queue if instance.resource in (resource.name, None)][: len(names)]
        return leaving


def _node_names(config: Config, resource: Resource) -> list[str]:
    static = config.count(resource, "MinCount")
    counts = {"st": static, "dy": config.count(resource, "MaxCount") - static}
    return [f"{resource.queue}-{kind}-{resource.name}-{at + 1}" for kind in counts for at in range(counts[kind])]


def _only_resized(plan: UpdatePlan, queue: str) -> bool:
    if plan.method is not Method.TERMINATE or queue not in plan.wanted.queues():
        return False
    # A cause outside the queues bears on all of them, but for the removal of another queue.
    own = [
        cause for cause in plan.causes if cause.queue in (queue, None) and cause.parameter != "Scheduling.SlurmQueues"
    ]
    return all(RESIZE.fullmatch(cause.parameter) for cause in own)


def _block_is_over(resource: Resource, known: Mapping[str, Reservation]) -> bool:
    block = known.get(str(resource.reservation_id))
    # EC2 forgets ended blocks.
    return resource.capacity_type == BLOCK and resource.reservation_id is not None and (not block or block.ended)


def of(live: Config, plan: UpdatePlan, known: Mapping[str, Reservation], also: Collection[str] = ()) -> Terminations:
    """`known` has the reservations that `live` names. The queues in `also` lose all nodes, whatever the plan says."""
    queues, nodes = [], {}
    for queue in sorted(set(live.queues()).intersection([*plan.queues, *also])):
        if queue in also or not _only_resized(plan, queue):
            queues.append(queue)
            continue
        staying = {name for resource in plan.wanted.resources(queue) for name in _node_names(plan.wanted, resource)}
        alive = [resource for resource in live.resources(queue) if not _block_is_over(resource, known)]
        leaving = {found: [name for name in _node_names(live, found) if name not in staying] for found in alive}
        if any(leaving.values()) and not any(staying.intersection(_node_names(live, found)) for found in alive):
            queues.append(queue)
        else:
            nodes.update({resource: names for resource, names in leaving.items() if names})
    return Terminations(tuple(queues), nodes)
