"""Which of ECI's drivers suits some instance types and a CUDA version."""

from __future__ import annotations

import re
from collections.abc import Iterable, Sequence

from .._host.versions import DOTTED, Version
from .._nvidia.driver import choice
from .._nvidia.gpu import hardware
from .._nvidia.table import MODELS, PROPRIETARY
from . import table
from .catalog import InstanceType
from .model import Container

ANNOTATION = re.compile(rf"(tesla|grid)=({DOTTED.pattern})")
# The tags of nvidia/cuda and its mirrors, then those such as 2.4.0-cuda12.4-cudnn9 and 2.3-cu121.
CUDA_IMAGES = (
    re.compile(r"(?:^|/)cuda(?:gl)?:([0-9]{1,2})\.([0-9]{1,2})(?![0-9])[^/]*$"),
    re.compile(r":(?:[^/]*[-_.])?cuda[-_]?([0-9]{1,2})(?:\.([0-9]{1,2}))?(?![0-9])[^/]*$"),
    re.compile(r":(?:[^/]*[-_.])?cu(?:da)?(1[0-9])([0-9])(?![0-9])[^/]*$"),
)


def cuda_of(image: str) -> Version | None:
    tagged = image.partition("@")[0][:400]
    found = next(filter(None, (pattern.search(tagged) for pattern in CUDA_IMAGES)), None)
    return Version.of(".".join(filter(None, found.groups()))) if found else None


def cuda_needed(containers: Iterable[Container], stated: Version | None) -> Version | None:
    return max(filter(None, (stated, *(cuda_of(container.image) for container in containers))), default=None)


def named_by(annotation: object, types: Sequence[InstanceType]) -> Version | None:
    """None for what is no driver's name. Only a vGPU has a GRID driver."""
    found = ANNOTATION.fullmatch(str(annotation))
    return Version.of(found[2]) if found and (found[1] == "tesla" or all(kind.vgpu for kind in types)) else None


def branch_of(version: Version) -> int:
    """The branch that a pod gets when it asks for this."""
    return table.SUCCESSORS.get(version.major, version.major)


def available(types: Sequence[InstanceType]) -> list[int]:
    """The branches that all these types have, since ECI may use any type. Unknown families get the usual ones."""
    known = [set(kind.drivers) for kind in types if kind.drivers]
    return sorted(set.intersection(*known) if known else table.RELEASES)


def objections(branch: int, types: Sequence[InstanceType], cuda: Version | None) -> list[str]:
    gpus = tuple(hardware.identify(kind.gpu_model) for kind in types if kind.gpu_model in MODELS)
    driver = choice.Driver(Version.of(str(branch)), PROPRIETARY)
    found = choice.objections(choice.DriverRequirements(gpus, cuda), driver)
    # Alibaba Cloud chooses the kernel module.
    return [objection for objection in found if "kernel module" not in objection]


def has_all_of(branch: int, cuda: Version | None) -> bool:
    return branch >= choice.cuda_paired(cuda).major


def suits(branch: int, types: Sequence[InstanceType], cuda: Version | None) -> bool:
    return branch in available(types) and has_all_of(branch, cuda) and not objections(branch, types, cuda)


def best(types: Sequence[InstanceType], cuda: Version | None) -> int | None:
    """The oldest that has all of this CUDA version. Failing that, or with none known, the newest, which runs most."""
    suiting = [branch for branch in available(types) if cuda and suits(branch, types, cuda)]
    return min(suiting) if suiting else max(available(types), default=None)
