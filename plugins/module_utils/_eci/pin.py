"""Decides what to write into a workload so that its pods get the stated hardware."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from .._host.errors import Refusal
from .._yaml.document import Path
from . import drivers
from .catalog import Catalog, InstanceType
from .hardware_request import HardwareRequest, HardwareRequests
from .model import DRIVER, LABEL, TYPES, Container, Pod, Problem, Setting, Workload, count_of, is_expression, type_names


@dataclass
class Changes:
    values: dict[Path, Any] = field(default_factory=dict)
    removals: list[Path] = field(default_factory=list)
    pinned: list[Pod] = field(default_factory=list)


def _gpu_containers(pod: Pod, request: HardwareRequest) -> list[Container]:
    named = [container for container in pod.containers if container.name in request.containers]
    return named or pod.gpu_users or list(pod.containers[:1])


def _types(pod: Pod, request: HardwareRequest, catalog: Catalog) -> Any:
    if request.gpu_model:
        chosen = _gpu_containers(pod, request) if request.gpu_count else []
        kept = [count_of(each.gpus) or 1 for each in pod.gpu_users if each not in chosen]
        return ",".join(catalog.with_gpus(request.gpu_model, max([request.gpu_count or 1, *kept]), *pod.size))
    if request.instance_types and list(request.instance_types) != type_names(pod.value(TYPES)):
        return ",".join(request.instance_types)
    return pod.value(TYPES)


def _limits(pod: Pod, request: HardwareRequest, types: Sequence[InstanceType]) -> dict[Path, Any]:
    found: dict[Path, Any] = {}
    for container in _gpu_containers(pod, request):
        if container.patched is not None:
            if request.gpu_count and count_of(container.patched) not in (None, request.gpu_count):
                raise Refusal(
                    f"a podSpecPatch gives {container.name} {container.patched} GPUs, and would override "
                    f"gpu_count {request.gpu_count}. Change it there."
                )
            continue
        # The check reports a count that is no number, and writing over it would lose what the user meant.
        if container.gpus is not None and count_of(container.gpus) is None:
            continue
        count = request.gpu_count or count_of(container.gpus) or min((kind.gpus or 1 for kind in types), default=1)
        if count_of(container.limit) != count:
            found[container.gpu_path()] = count
        if container.request is not None and count_of(container.request) != count:
            found[container.gpu_path("requests")] = count
    return found


def _driver(pod: Pod, request: HardwareRequest, types: Sequence[InstanceType]) -> Any:
    former = pod.value(DRIVER)
    named = drivers.named_by(former, types)
    cuda = drivers.cuda_needed([*_gpu_containers(pod, request), *pod.gpu_users], request.cuda)
    if request.driver:
        branch: int | None = drivers.branch_of(request.driver)
        if named and named.within(request.driver):
            return former
    elif (is_expression(former) and not request.cuda) or (
        named and drivers.suits(drivers.branch_of(named), types, cuda)
    ):
        return former
    else:
        branch = drivers.best(types, cuda)
    # A vGPU has one driver, and Alibaba Cloud documents no name for it.
    if types and all(kind.vgpu for kind in types) and drivers.available(types) == [branch]:
        return None
    return f"tesla={branch}" if branch else former


def _pod(pod: Pod, request: HardwareRequest, catalog: Catalog) -> dict[Path, Any]:
    """None removes a value. Empty if the request is not about this pod."""
    stated = request.instance_types or request.gpu_model
    written = _types(pod, request, catalog)
    types = catalog.find_all(type_names(written))
    # Of types that only a run will tell, the containers show whether they have GPUs.
    has_gpu = any(kind.has_gpu for kind in types) or (is_expression(written) and bool(pod.gpu_users))
    if request.gpu_count and request.instance_types and types and not has_gpu:
        raise Refusal(f"gpu_count is {request.gpu_count}, but {types[0].name} has no GPU.")
    if (has_gpu and not pod.containers) or not (stated or has_gpu):
        return {}
    settings = {TYPES: written, LABEL: "true", DRIVER: _driver(pod, request, types) if has_gpu else None}
    own = {pod.own_path(key): value for key, value in settings.items()}
    return {**own, **(_limits(pod, request, types) if has_gpu else {})}


def plan(workload: Workload, requests: HardwareRequests, catalog: Catalog) -> Changes:
    changes = Changes()
    misplaced: dict[Path, dict[str, Setting]] = {}
    for item in reversed(workload.misplaced):
        for pod in item.meant_for:
            misplaced.setdefault(pod.metadata, {})[item.key] = item.setting
    for pod in workload.pods:
        request = requests.of(workload, pod)
        if not request or pod.is_template_ref:
            continue
        moved = {key: setting for key, setting in misplaced.get(pod.metadata, {}).items() if key not in pod.settings}
        try:
            values = _pod(replace(pod, settings={**pod.settings, **moved}), request, catalog)
        except Refusal as refusal:
            raise Problem(pod.metadata, f"{workload.describe(pod)}: {refusal}") from refusal
        if values:
            values = {**{pod.own_path(key): setting.value for key, setting in moved.items()}, **values}
            changes.values.update({path: value for path, value in values.items() if value is not None})
            changes.removals += [path for path, value in values.items() if value is None]
            changes.pinned.append(pod)
    pinned = {pod.metadata for pod in changes.pinned}
    changes.removals += [
        item.setting.path for item in workload.misplaced if any(pod.metadata in pinned for pod in item.meant_for)
    ]
    return changes
