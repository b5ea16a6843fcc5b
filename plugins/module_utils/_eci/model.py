"""A workload as ECI sees it: its pods, what they will carry, and where in the object that is written."""

from __future__ import annotations

import re
from dataclasses import dataclass
from typing import Any

from .._yaml.document import Path

PREFIX = "k8s.aliyun.com/eci-"
TYPES = f"{PREFIX}use-specs"
DRIVER = f"{PREFIX}gpu-driver-version"
LABEL = "alibabacloud.com/eci"
GPU = "nvidia.com/gpu"


def section_of(key: str) -> str:
    return "labels" if key == LABEL else "annotations"


def dotted(path: Path) -> str:
    return "".join(f"[{step}]" if isinstance(step, int) else f".{step}" for step in path).lstrip(".")


def is_expression(value: object) -> bool:
    return isinstance(value, str) and "{{" in value


def count_of(quantity: object) -> int | None:
    """None unless it is a whole number."""
    whole = re.fullmatch(r"([0-9]{1,6})(\.0*)?", str(quantity))
    return int(whole[1]) if whole else None


def type_names(value: object) -> list[str]:
    return [] if value is None else [name.strip() for name in str(value).split(",")]


@dataclass(frozen=True)
class Setting:
    """An annotation or a label."""

    value: Any
    path: Path


@dataclass(frozen=True)
class Container:
    name: str
    path: Path
    image: str = ""
    # Of GPUs, as written.
    limit: Any = None
    request: Any = None
    # The limit that a podSpecPatch puts over that one.
    patched: Any = None
    vcpus: float = 0
    memory_gib: float = 0

    @property
    def gpus(self) -> Any:
        """What it asks for in the end; None for no GPU."""
        asked = next((each for each in (self.patched, self.limit, self.request) if each is not None), None)
        return None if count_of(asked) == 0 else asked

    def gpu_path(self, section: str = "limits") -> Path:
        return (*self.path, "resources", section, GPU)


@dataclass(frozen=True)
class Pod:
    # Where its own metadata is, or would be.
    metadata: Path
    # ECI's annotations and label, inherited ones too.
    settings: dict[str, Setting]
    # The main one is first. There are none where Argo runs a program of its own.
    containers: tuple[Container, ...] = ()
    # In a workflow.
    template: str | None = None
    # Its containers are in another object, or a podSpecPatch that cannot be read may change them.
    opaque: bool = False

    def value(self, key: str) -> Any:
        return self.settings[key].value if key in self.settings else None

    def path_of(self, key: str) -> Path:
        return self.settings[key].path if key in self.settings else self.own_path(key)

    def own_path(self, key: str) -> Path:
        return (*self.metadata, section_of(key), key)

    @property
    def is_template_ref(self) -> bool:
        """Whether it represents the pods of templates in other objects, which get this workflow's podMetadata."""
        return self.metadata[-1] == "podMetadata"

    @property
    def gpu_users(self) -> list[Container]:
        return [container for container in self.containers if container.gpus is not None]

    @property
    def size(self) -> tuple[float, float]:
        """The vCPUs and GiB that it requests."""
        return sum(each.vcpus for each in self.containers), sum(each.memory_gib for each in self.containers)


@dataclass(frozen=True)
class MisplacedSetting:
    """One of ECI's settings, in a place from which it reaches no pod."""

    key: str
    setting: Setting
    meant_for: tuple[Pod, ...]


@dataclass(frozen=True)
class Workload:
    kind: str
    name: str
    pods: tuple[Pod, ...]
    # The nearest to a pod are first.
    misplaced: tuple[MisplacedSetting, ...] = ()

    def describe(self, pod: Pod | None = None) -> str:
        return f"{self.kind}/{self.name}" + (f", template {pod.template}" if pod and pod.template else "")


class Problem(Exception):
    """A refusal about a place in an object, whose file and line the caller knows."""

    def __init__(self, path: Path, text: str) -> None:
        super().__init__(text)
        self.path = path
