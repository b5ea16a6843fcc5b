"""Finds what the API server would accept and ECI would not run as meant."""

from __future__ import annotations

import difflib
from collections.abc import Iterator, Sequence

from .._host.versions import Version
from . import check_driver, table
from .catalog import Catalog, InstanceType, nearest
from .findings import Finding
from .model import (
    DRIVER,
    GPU,
    LABEL,
    PREFIX,
    TYPES,
    Container,
    MisplacedSetting,
    Pod,
    Workload,
    count_of,
    dotted,
    is_expression,
    section_of,
    type_names,
)

PIN_A_GPU = f"Pin with gpu_model or instance_types, or name a GPU type in {TYPES}."


def _settings(pod: Pod) -> Iterator[Finding]:
    for key, setting in pod.settings.items():
        if not isinstance(setting.value, str):
            yield Finding("invalid_value", setting.path, f"{key} must be text.", "Put its value in quotes.")
        elif key in (TYPES, DRIVER) and is_expression(setting.value):
            if pod.is_template_ref or pod.template is not None:
                yield Finding("not_checked", setting.path, f"{key} is known only at run time.", "Check what you pass.")
            else:
                message = f"{key} has an expression, which nothing fills in outside a workflow."
                yield Finding("invalid_value", setting.path, message, "Render the manifest first.")
        ours = [name[len(PREFIX) :] for name in (TYPES, DRIVER)]
        if key not in (TYPES, DRIVER) and (near := difflib.get_close_matches(key[len(PREFIX) :][:100], ours, 1, 0.8)):
            yield Finding("misspelt_annotation", setting.path, f"ECI ignores {key}.", f"Write {PREFIX}{near[0]}.")


def _type(pod: Pod, name: str, catalog: Catalog) -> Iterator[Finding]:
    path, kind = pod.path_of(TYPES), catalog.find(name)
    if not kind or not kind.known:
        fix = f"The nearest known name is {nearest(name, catalog.types)}."
        if kind:
            fix += " If yours is right, add it to extra_instance_types."
            yield Finding("unknown_type", path, f"{name} is not in this collection's table.", fix)
        else:
            message = f"{name[:80]!r} is neither an instance type nor a size such as 2-4Gi."
            yield Finding("invalid_value", path, message, fix if name else "Remove the empty entry.")
        return
    if not kind.listed or kind.oversized:
        why = f"has more than ECI's {table.MAX_VCPUS} vCPUs" if kind.listed else "is of a family that ECI does not list"
        yield Finding("unlisted_type", path, f"{name} {why}.", "Ask Alibaba Cloud whether your region has it.")
    if not kind.holds(*pod.size):
        message = (
            f"{name} has {kind.vcpus:g} vCPUs and {kind.memory_gib:g} GiB, "
            f"and the containers request {pod.size[0]:g} and {pod.size[1]:g}."
        )
        yield Finding("type_too_small", path, message, "Name a larger type, or request less.")


def _types(pod: Pod, names: Sequence[str], catalog: Catalog) -> Iterator[Finding]:
    path, types = pod.path_of(TYPES), catalog.find_all(names)
    if len(names) > table.MAX_TYPES:
        message = f"It names {len(names)} instance types, and ECI takes {table.MAX_TYPES}."
        yield Finding("too_many_types", path, message, "Remove the ones that you want least.")
    if len({kind.has_gpu for kind in types}) > 1:
        others = ", ".join(kind.name for kind in types[: 2 * table.MAX_TYPES] if not kind.has_gpu)
        yield Finding("mixed_types", path, f"GPU types are mixed with others: {others}.", "Name only one kind.")
    # A longer list is wrong anyway, and finding each nearest name is slow.
    for name in names[: 2 * table.MAX_TYPES]:
        yield from _type(pod, name, catalog)


def _container(pod: Pod, container: Container, types: Sequence[InstanceType]) -> Iterator[Finding]:
    name, limit, request, path = container.name, container.limit, container.request, container.gpu_path()
    if invalid := [each for each in (limit, request) if each is not None and count_of(each) is None]:
        in_argo = pod.template is not None and is_expression(invalid[0])
        fix = "Argo fills in no parameter here: set the limit in podSpecPatch." if in_argo else "Write a whole number."
        yield Finding("invalid_gpu_limit", path, f"{GPU} of {name} is {str(invalid[0])[:80]!r}.", fix)
    elif is_expression(container.patched):
        yield Finding("not_checked", path, f"The GPUs of {name} are known only at run time.", "Check what you pass.")
    elif container.patched is not None and count_of(container.patched) is None:
        message = f"{GPU} of {name} is {container.patched[:80]!r} in podSpecPatch."
        yield Finding("invalid_gpu_limit", path, message, "Write a whole number.")
    elif container.patched is None and request is not None and count_of(limit) != count_of(request):
        code, has = ("missing_gpu_limit", "no limit") if limit is None else ("invalid_gpu_limit", f"a limit of {limit}")
        yield Finding(code, path, f"{name} requests {request} {GPU} and has {has}.", "Make the two equal, or pin.")
    # Containers share the pod's GPUs, so each counts alone.
    smallest = min((kind for kind in types if kind.gpus), key=lambda kind: kind.gpus or 0, default=None)
    if smallest and (count_of(container.gpus) or 0) > (smallest.gpus or 0):
        message = f"{name} asks for {container.gpus} GPUs, and {smallest.name} has {smallest.gpus}."
        yield Finding("too_many_gpus", path, message, "Ask for fewer, or name only types that have enough.")


def _missing_limit(pod: Pod) -> Iterator[Finding]:
    if pod.opaque:
        message = "Whether a container has a GPU limit depends on a podSpecPatch, or on a template elsewhere."
        yield Finding("not_checked", pod.metadata, message, f"See that one has a limit of {GPU}.")
    elif pod.containers:
        message = f"It has a GPU type, but no container has a limit of {GPU}, so the pod will not start."
        fix = f"Add it to {dotted(pod.containers[0].gpu_path()[:-1])}, or pin."
        yield Finding("missing_gpu_limit", pod.containers[0].gpu_path(), message, fix)
    else:
        message = "It has a GPU type, but runs no container of yours that could have a GPU limit."
        yield Finding("missing_gpu_limit", pod.metadata, message, "Give this template a type with no GPU.")


def _placement(workload: Workload, pod: Pod, namespace_on_eci: bool) -> Iterator[Finding]:
    on_eci = namespace_on_eci or pod.value(LABEL) in ("true", True) or is_expression(pod.value(LABEL))
    if not on_eci and set(pod.settings) - {LABEL}:
        message = f'Without the label {LABEL}: "true" it may run on a node outside ECI, which ignores the annotations.'
        fix = f"Add it to {dotted(pod.own_path(LABEL)[:-1])}, unless the namespace or the cluster sends pods to ECI."
        yield Finding("missing_label", pod.path_of(LABEL), message, fix)
    if TYPES not in pod.settings and pod.gpu_users:
        code = "no_gpu_type" if on_eci or pod.settings else "not_on_eci"
        message = f"{pod.gpu_users[0].name} asks for a GPU, and on ECI only a named instance type has one."
        yield Finding(code, pod.gpu_users[0].gpu_path(), message, PIN_A_GPU)
    if workload.kind.endswith("WorkflowTemplate") and pod.template and "podMetadata" in pod.path_of(TYPES):
        message = "The type is only in podMetadata, which a templateRef does not bring along before Argo 3.7."
        yield Finding("only_in_pod_metadata", pod.path_of(TYPES), message, "Put it in the template's metadata, or pin.")


def of_pod(
    workload: Workload, pod: Pod, catalog: Catalog, cuda: Version | None, namespace_on_eci: bool
) -> Iterator[Finding]:
    written = pod.value(TYPES)
    names = type_names(written) if isinstance(written, str) and not is_expression(written) else []
    gpu_types = [kind for kind in catalog.find_all(names) if kind.has_gpu]
    yield from _settings(pod)
    yield from _placement(workload, pod, namespace_on_eci)
    yield from _types(pod, names, catalog)
    for container in pod.containers:
        yield from _container(pod, container, gpu_types)
    if gpu_types and not pod.gpu_users:
        yield from _missing_limit(pod)
    if not gpu_types and catalog.find_all(names) and pod.gpu_users:
        message = f"{pod.gpu_users[0].name} asks for a GPU, and {names[0]} has none."
        yield Finding("no_gpu_type", pod.gpu_users[0].gpu_path(), message, f"{PIN_A_GPU} Or remove the limit.")
    if gpu_types or is_expression(written):
        yield from check_driver.findings(pod, gpu_types, cuda)
    elif DRIVER in pod.settings and not pod.gpu_users and not pod.opaque:
        fix = "Keep it only on the pods that have a GPU type."
        yield Finding("unused_driver", pod.path_of(DRIVER), "It names a driver, but no GPU type.", fix)


def of_misplaced(misplaced: MisplacedSetting) -> Finding:
    key, path, pods = misplaced.key, misplaced.setting.path, misplaced.meant_for
    message = f"{key} has no effect in {dotted(path[:-1])}."
    if pods and all(pod.value(key) == misplaced.setting.value for pod in pods):
        return Finding("redundant_setting", path, message, "Remove it: the pods have it already.")
    places = ", ".join(dotted(pod.own_path(key)[:-1]) for pod in pods[:3]) + (" and so on" if pods[3:] else "")
    anywhere = f"metadata.{section_of(key)} of each template that makes a pod"
    fix = f"Move it to {places}, or pin." if pods else f"Move it to {anywhere}."
    return Finding("misplaced_label" if key == LABEL else "misplaced_annotation", path, message, fix)
