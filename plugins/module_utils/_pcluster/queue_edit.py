"""Points a queue at capacity, in a way that pcluster's validators accept. Asks AWS nothing."""

from __future__ import annotations

import re
from dataclasses import dataclass, replace
from typing import Any

from .._capacity.reservations import check_id
from .._host import times
from .._host.errors import Refusal
from .config import BLOCK, DEFAULT_COUNTS, ONDEMAND, QUEUES, SPOT, TARGET, Config, Resource

# A new queue takes all else from its model, since a site's nodes need its network, roles and start-up scripts.
NOT_INHERITED = ("Name", "CapacityType", TARGET, "AllocationStrategy", "ComputeResources")
ALLOCATION_STRATEGIES = {
    BLOCK: (),
    ONDEMAND: ("lowest-price", "prioritized"),
    SPOT: ("lowest-price", "capacity-optimized", "price-capacity-optimized", "capacity-optimized-prioritized"),
}
PLACEMENT = ("Networking", "PlacementGroup")


@dataclass(frozen=True)
class QueueEdit:
    """None leaves a setting as it is."""

    queue: str
    compute_resource: str | None = None
    capacity_type: str | None = None
    reservation_id: str | None = None
    instance_type: str | None = None
    count: int | None = None
    min_count: int | None = None
    efa: bool | None = None
    custom_ami: str | None = None
    gpu_health_checks: bool | None = None
    default_time: object = None
    subnet_id: str | None = None
    like_queue: str | None = None


def capacity_type_of(text: str) -> str:
    known = {name.replace("_", ""): name for name in ALLOCATION_STRATEGIES}
    if found := known.get(re.sub(r"[-_ ]", "", text).upper()):
        return found
    raise Refusal(f"capacity_type is {text[:40]!r}. It must be capacity_block, ondemand or spot.")


def _checked(edit: QueueEdit) -> QueueEdit:
    if edit.reservation_id and not edit.capacity_type:
        raise Refusal("capacity_type is missing. With reservation_id, give capacity_type: capacity_block or ondemand.")
    capacity_type = edit.capacity_type and capacity_type_of(edit.capacity_type)
    if edit.reservation_id and check_id(edit.reservation_id) and capacity_type == SPOT:
        raise Refusal("Spot instances cannot use a reservation. Leave reservation_id out.")
    if (edit.count is not None and edit.count < 1) or (edit.min_count or 0) < 0:
        raise Refusal("count must be 1 or more, and min_count 0 or more.")
    return replace(edit, capacity_type=capacity_type)


def _new_name(name: str) -> str:
    if not re.fullmatch(r"[a-z][a-z0-9-]{0,24}", name) or name == "default":
        raise Refusal(
            f"ParallelCluster does not take the name {name[:40]!r}. It takes up to 25 lowercase letters, digits and "
            "hyphens, starting with a letter, but not `default`."
        )
    return name


def model_for(config: Config, queue: str, like_queue: str | None) -> str:
    """The queue itself, or the one that it would be made after."""
    queues = config.queues()
    if queue not in queues and like_queue and like_queue not in queues:
        raise config.refusal(QUEUES, f"there is no queue {like_queue} to copy. There is {', '.join(queues)}.")
    return queue if queue in queues else like_queue or next(iter(queues))


def _new_resource(edit: QueueEdit) -> dict[str, Any]:
    if not (edit.instance_type and edit.count):
        what = f"{edit.queue}/{edit.compute_resource}" if edit.compute_resource else edit.queue
        raise Refusal(f"{what} is not in the config. Adding it needs instance_type and count.")
    name = edit.compute_resource or edit.instance_type.replace(".", "-")
    return {"Name": _new_name(name), "InstanceType": edit.instance_type, "MinCount": 0, "MaxCount": edit.count}


def _add_queue(config: Config, edit: QueueEdit) -> None:
    model_path = config.queues()[model_for(config, edit.queue, edit.like_queue)]
    config.subnets(model_path)
    queue = {key: value for key, value in config.get(*model_path).items() if key not in NOT_INHERITED}
    # One queue's placement group, and its being the default, do not suit another.
    for section, left_out in (("Networking", "placementgroup"), ("CustomSlurmSettings", "default")):
        if isinstance(queue.get(section), dict):
            queue[section] = {key: value for key, value in queue[section].items() if str(key).lower() != left_out}
    head = {"Name": _new_name(edit.queue), "CapacityType": edit.capacity_type or ONDEMAND}
    kept = {key: value for key, value in queue.items() if value != {}}
    config.append(QUEUES, {**head, **kept, "ComputeResources": [_new_resource(edit)]})


def _targets(config: Config, edit: QueueEdit) -> list[Resource]:
    if edit.queue not in config.queues():
        _add_queue(config, edit)
    queue_path = config.queues()[edit.queue]
    if edit.compute_resource not in (None, *(resource.name for resource in config.resources(edit.queue))):
        config.append((*queue_path, "ComputeResources"), _new_resource(edit))
    resources = config.resources(edit.queue)
    names = ", ".join(resource.name for resource in resources)
    targets = [resource for resource in resources if edit.compute_resource in (None, resource.name)]
    if len(targets) > 1 and (edit.reservation_id or edit.instance_type or edit.count or edit.min_count):
        raise config.refusal(
            (*queue_path, "ComputeResources"),
            f"{edit.queue} has the compute resources {names}. Name one, or use a new queue.",
        )
    if targets != resources and edit.capacity_type not in (None, resources[0].capacity_type):
        raise config.refusal(
            (*queue_path, "CapacityType"),
            f"the capacity type is the whole queue's, so {edit.capacity_type} would change all of {names}. Use a "
            "new queue.",
        )
    return targets


def _set_reservation(config: Config, edit: QueueEdit, resource: Resource) -> None:
    own, shared = (*resource.path, TARGET), (*resource.queue_path, TARGET)
    others = [other for other in config.resources(edit.queue) if other.name != resource.name]
    inheritors = [other.name for other in others if not config.get(*other.path, TARGET)]
    if edit.reservation_id and edit.reservation_id != resource.reservation_id:
        path = shared if config.get(*shared) and not others and not config.get(*own) else own
        config.set((*path, "CapacityReservationId"), edit.reservation_id)
        config.remove((*path, "CapacityReservationResourceGroupArn"))
        # pcluster looks up even an id that nothing uses, and fails once EC2 has forgotten it.
        if path == own and not inheritors:
            config.remove(shared)
    elif edit.capacity_type == BLOCK and not edit.reservation_id and resource.capacity_type != BLOCK:
        raise Refusal("capacity_block needs reservation_id.")
    elif edit.capacity_type in (ONDEMAND, SPOT) and not edit.reservation_id:
        if edit.compute_resource and inheritors and config.get(*shared):
            raise config.refusal(shared, f"{resource.name} shares this reservation with {', '.join(inheritors)}.")
        config.remove(own)
        config.remove(shared)


def _set_instance_type(config: Config, edit: QueueEdit, resource: Resource) -> None:
    types, listed = config.instance_types(resource), (*resource.path, "Instances")
    reserved = edit.reservation_id or (resource.reservation_id and not edit.capacity_type)
    if not edit.instance_type and ((edit.capacity_type and not types) or (edit.reservation_id and len(types) > 1)):
        # Without InstanceType, pcluster cannot even read the config once EC2 has forgotten the reservation.
        raise config.refusal(listed, f"{resource} names {len(types) or 'no'} instance types. Give instance_type.")
    if edit.reservation_id or (edit.instance_type and (reserved or types != [edit.instance_type])):
        config.set((*resource.path, "InstanceType"), edit.instance_type or types[0], after="Name")
        config.remove(listed)


def _set_counts(config: Config, edit: QueueEdit, resource: Resource) -> None:
    if not (edit.capacity_type or edit.count or edit.min_count is not None):
        return
    is_block, was_block = (edit.capacity_type or resource.capacity_type) == BLOCK, resource.capacity_type == BLOCK
    most = edit.count or config.count(resource, "MaxCount")
    if is_block and (
        edit.min_count not in (None, most) or not (edit.count or config.count(resource, "MinCount") == most)
    ):
        raise config.refusal(resource.path, "on a block, MinCount and MaxCount are equal. Give count alone.")
    if is_block or edit.min_count is not None:
        least = most if is_block else edit.min_count or 0
    else:
        # A block's nodes are always on. Kept so at on-demand prices, they would cost a fortune.
        least = 0 if was_block else min(most, config.count(resource, "MinCount"))
    if least > most:
        raise Refusal(f"min_count ({least}) is more than the {most} nodes of {resource}.")
    for key, value in (("MinCount", least), ("MaxCount", most)):
        # To pcluster, spelling out a default is a change.
        written = config.get(*resource.path, key)
        if str(DEFAULT_COUNTS[key] if written is None else written) != str(value):
            config.set((*resource.path, key), value, after="InstanceType" if key == "MinCount" else "MinCount")


def _set_switch(config: Config, path: tuple[str | int, ...], value: bool | None, inherited: bool = False) -> None:
    if value is not None and value != (inherited if config.get(*path) is None else config.is_true(*path)):
        config.set(path, value)


def _set_placement(config: Config, edit: QueueEdit, resource: Resource) -> None:
    own, shared = (*resource.path, *PLACEMENT), (*resource.queue_path, *PLACEMENT)
    path = own if config.get(*own) else shared
    grouped = config.is_true(*path, "Enabled") or config.get(*path, "Name") or config.get(*path, "Id")
    if (edit.capacity_type or resource.capacity_type) == BLOCK:
        # EC2 places a block's instances itself, and takes no placement group. pcluster only warns.
        if grouped and edit.reservation_id not in (None, resource.reservation_id):
            path = path if len(config.resources(edit.queue)) == 1 else own
            config.set((*path, "Enabled"), False)
            config.remove((*path, "Name"))
            config.remove((*path, "Id"))
    elif (edit.efa or edit.capacity_type) and config.is_true(*resource.path, "Efa", "Enabled") and not grouped:
        # Elsewhere pcluster wants the choice spelt out. A group of its making could only be dropped by a fleet stop.
        config.set((*(own if config.get(*path, "Enabled") is None else path), "Enabled"), False)


def _set_queue(config: Config, edit: QueueEdit, former_type: str) -> None:
    path = config.queues()[edit.queue]
    if edit.capacity_type and edit.capacity_type != former_type:
        config.set((*path, "CapacityType"), edit.capacity_type, after="Name")
        if config.get(*path, "AllocationStrategy") not in ALLOCATION_STRATEGIES[edit.capacity_type]:
            config.remove((*path, "AllocationStrategy"))
    subnets = (*path, "Networking", "SubnetIds")
    if edit.subnet_id and config.subnets(path) != [edit.subnet_id]:
        config.set((*subnets, 0), edit.subnet_id)
        for at in range(len(config.subnets(path)) - 1, 0, -1):
            config.remove((*subnets, at))
    single = any(config.get(*resource.path, "InstanceType") for resource in config.resources(edit.queue))
    if single and (edit.instance_type or edit.reservation_id or edit.efa) and len(config.subnets(path)) > 1:
        raise config.refusal(subnets, "with InstanceType, a queue takes one subnet. Give subnet_id.")
    if edit.custom_ami:
        config.set((*path, "Image", "CustomAmi"), edit.custom_ami)
    if edit.default_time is not None:
        settings = config.get(*path, "CustomSlurmSettings")
        key = next((key for key in settings or () if str(key).lower() == "defaulttime"), "DefaultTime")
        limit = times.limit_text(times.limit_minutes(edit.default_time, "default_time"))
        config.set((*path, "CustomSlurmSettings", key), limit)
    if not edit.compute_resource:
        _set_switch(config, (*path, "HealthChecks", "Gpu", "Enabled"), edit.gpu_health_checks)


def apply(config: Config, edit: QueueEdit) -> list[str]:
    """Edits the config, and returns warnings. After a refusal the config is half edited, and must be dropped."""
    edit = _checked(edit)
    targets, warnings = _targets(config, edit), []
    for resource in targets:
        is_block = (edit.capacity_type or resource.capacity_type) == BLOCK
        if is_block and not (edit.reservation_id or resource.reservation_id):
            raise config.refusal(resource.path, f"{resource} is on a block, so it needs reservation_id.")
        _set_instance_type(config, edit, resource)
        _set_counts(config, edit, resource)
        _set_reservation(config, edit, resource)
        _set_switch(config, (*resource.path, "Efa", "Enabled"), edit.efa)
        _set_placement(config, edit, resource)
        checks = ("HealthChecks", "Gpu", "Enabled")
        if edit.compute_resource or config.get(*resource.path, *checks) is not None:
            inherited = config.is_true(*resource.queue_path, *checks)
            _set_switch(config, (*resource.path, *checks), edit.gpu_health_checks, inherited)
        if edit.gpu_health_checks and any(name.startswith(("p4d", "p5")) for name in config.instance_types(resource)):
            warnings.append(
                f"On {resource}, GPU health checks can outlast the prolog's time limit and hang a job's start."
            )
    _set_queue(config, edit, targets[0].capacity_type)
    return warnings


def remove(config: Config, queue: str, compute_resource: str | None) -> None:
    """A queue goes with its last compute resource."""
    resources = config.resources(queue)
    leaving = [resource for resource in resources if compute_resource in (None, resource.name)]
    if leaving and leaving == resources:
        if len(config.queues()) == 1:
            raise config.refusal(QUEUES, f"{queue} is the only queue, and a cluster needs one.")
        config.remove(leaving[0].queue_path)
    elif leaving:
        config.remove(leaving[0].path)
        if all(config.get(*resource.path, TARGET) for resource in config.resources(queue)):
            config.remove((*leaving[0].queue_path, TARGET))
