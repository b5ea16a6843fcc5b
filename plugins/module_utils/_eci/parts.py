"""Reads the parts that Kubernetes' and Argo's kinds have in common."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from .._yaml.document import Path, value_at
from .model import GPU, LABEL, PREFIX, Container, MisplacedSetting, Pod, Problem, Setting, dotted, section_of

UNITS = {
    "": 1,
    "m": 1e-3,
    **{unit: 1000**power for power, unit in enumerate("kMGT", 1)},
    **{f"{unit}i": 1024**power for power, unit in enumerate("KMGT", 1)},
}


def _amount(quantity: object) -> float:
    """0 for what is no plain quantity: the API server judges those."""
    found = re.fullmatch(r"([0-9]{0,20}\.?[0-9]{1,20}(?:e[0-9]{1,2})?)([A-Za-z]*)", str(quantity))
    return float(found[1]) * UNITS.get(found[2], 0) if found else 0


@dataclass(frozen=True)
class Parts:
    data: Any

    def mapping(self, *path: str | int) -> dict[Any, Any]:
        """Empty if it is not there."""
        value = self.data
        for depth, step in enumerate(path, 1):
            value = value_at(value, (step,))
            holds_a_list = depth < len(path) and isinstance(path[depth], int)
            if value is not None and not holds_a_list and not isinstance(value, dict):
                raise Problem(path[:depth], f"{dotted(path[:depth])} must hold keys and values.")
        return value or {}

    def items(self, *path: str | int) -> list[Path]:
        value = value_at(self.data, path)
        if not isinstance(value, (list, type(None))):
            raise Problem(path, f"{dotted(path)} must be a list.")
        return [(*path, at) for at in range(len(value or ()))]

    def _eci_keys(self, holder: Path) -> Iterator[tuple[str, Setting, bool]]:
        for section in ("annotations", "labels"):
            for key, value in self.mapping(*holder, section).items():
                if key == LABEL or str(key).startswith(PREFIX):
                    yield key, Setting(value, (*holder, section, key)), section == section_of(key)

    def settings(self, *holders: Path) -> dict[str, Setting]:
        """What reaches a pod from these metadata, of which a later one wins."""
        return {key: setting for holder in holders for key, setting, right in self._eci_keys(holder) if right}

    def misplaced(self, holder: Path, pods: Sequence[Pod], reaches_pods: bool = False) -> list[MisplacedSetting]:
        """Where the metadata does reach pods, only an annotation among the labels is misplaced, and the reverse."""
        found = self._eci_keys(holder)
        return [
            MisplacedSetting(key, setting, tuple(pods)) for key, setting, right in found if not (reaches_pods and right)
        ]

    def container(self, path: Path, name: str = "", defaults: Path | None = None, is_init: bool = False) -> Container:
        """An init container ends before the others start, so its CPU and memory do not add to theirs."""
        layers = [defaults, path] if defaults else [path]
        own, limits, requests = (
            {key: value for layer in layers for key, value in self.mapping(*layer, *part).items()}
            for part in ((), ("resources", "limits"), ("resources", "requests"))
        )
        # A limit with no request is the request too.
        wanted = {} if is_init else {**limits, **requests}
        return Container(
            name or str(own.get("name", "")),
            path,
            str(own.get("image", "")),
            limits.get(GPU),
            requests.get(GPU),
            vcpus=_amount(wanted.get("cpu")),
            memory_gib=_amount(wanted.get("memory")) / UNITS["Gi"],
        )

    def containers(self, listed: Path, main: object = None) -> list[Container]:
        """The one named as the main one is first."""
        found = [self.container(path, is_init=listed[-1] == "initContainers") for path in self.items(*listed)]
        return sorted(found, key=lambda container: container.name != main)
