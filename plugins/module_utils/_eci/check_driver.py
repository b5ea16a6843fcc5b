"""Judges a GPU pod's driver against its instance types and its CUDA version."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from .._host.versions import Version
from .._nvidia.driver import choice
from .._nvidia.table import CUDA_PAIRED
from . import drivers, table
from .catalog import InstanceType
from .findings import Finding
from .model import DRIVER, Pod, is_expression

NVIDIAS_NEWEST = Version.of(CUDA_PAIRED[max(CUDA_PAIRED)]).major


def _fix(types: Sequence[InstanceType], cuda: Version | None, unsuited: int | None = None) -> str:
    branch = drivers.best(types, cuda)
    if branch is None:
        return "These types have no driver in common: name fewer."
    if branch == unsuited or drivers.objections(branch, types, cuda):
        return f"The newest driver of these types is {branch}: use an older CUDA, or other types."
    return f"Set {DRIVER} to tesla={branch}, or pin with cuda_version."


def _cuda(pod: Pod, branch: int, types: Sequence[InstanceType], cuda: Version | None) -> Iterator[Finding]:
    path, fix = pod.path_of(DRIVER), _fix(types, cuda, branch)
    if objections := drivers.objections(branch, types, cuda):
        yield Finding("cuda_too_new", path, f"Driver {branch} will not do: {'; '.join(objections)}.", fix)
    elif not drivers.has_all_of(branch, cuda):
        message = f"CUDA {cuda} came with driver {choice.cuda_paired(cuda)}. On {branch} its newest features may fail."
        yield Finding("cuda_newer_than_driver", path, message, fix)


def _unpinned(pod: Pod, types: Sequence[InstanceType], cuda: Version | None) -> Iterator[Finding]:
    path, fix = pod.path_of(DRIVER), _fix(types, cuda)
    # With no driver named, each type has its own, so they need none in common.
    weakest = [min(types, key=lambda kind: max(drivers.available([kind])))]
    newest = max(drivers.available(weakest))
    default = min((kind.drivers[0] for kind in types if kind.drivers), default=min(table.RELEASES))
    if all(len(kind.drivers) == 1 for kind in types) or drivers.objections(newest, weakest, cuda):
        yield from _cuda(pod, newest, weakest, cuda)
    elif not drivers.has_all_of(default, cuda):
        # Not an error: Alibaba Cloud's pages disagree on the default.
        message = f"No driver is named, and the default, {default}, is older than CUDA {cuda}."
        yield Finding("default_driver_too_old", path, message, fix)
    else:
        yield Finding("driver_not_pinned", path, f"No driver is named, so it gets the default, now {default}.", fix)


def findings(pod: Pod, types: Sequence[InstanceType], stated_cuda: Version | None) -> Iterator[Finding]:
    written, path = pod.value(DRIVER), pod.path_of(DRIVER)
    cuda = drivers.cuda_needed(pod.gpu_users or pod.containers[:1], stated_cuda)
    if written is None:
        yield from _unpinned(pod, types, cuda) if types else ()
        return
    if is_expression(written) or not isinstance(written, str):
        return
    if not (named := drivers.named_by(written, types)):
        yield Finding("invalid_value", path, f"{written[:80]!r} names no driver.", _fix(types, cuda))
        return
    branch = drivers.branch_of(named)
    lacking = [kind for kind in types if kind.drivers and branch not in kind.drivers]
    newer = max(table.RELEASES) < branch <= NVIDIAS_NEWEST and not any(kind.vgpu for kind in lacking)
    if lacking and not newer:
        message = f"{lacking[0].name} has no driver {named}. It has {', '.join(map(str, lacking[0].drivers))}."
        yield Finding("driver_not_offered", path, message, _fix(types, cuda))
        return
    if branch not in drivers.available(types):
        message = f"Driver {branch} is not in this collection's table for these types, and ECI may not have it."
        yield Finding("unknown_driver", path, message, "If it does, say so in extra_instance_types.")
    elif str(named) != str(branch):
        vgpu = any(kind.vgpu for kind in types)
        release = f", last seen as {table.RELEASES[branch]}" if branch in table.RELEASES and not vgpu else ""
        message = f"{written} is still taken, but what runs today is the current release of {branch}{release}."
        yield Finding("driver_release_floats", path, message, f"Write tesla={branch}.")
    yield from _cuda(pod, branch, types, cuda)
