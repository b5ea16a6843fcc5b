"""Decides how a dynamic node describes itself, and whether the controller's record of it still holds."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from .._host.errors import Refusal
from . import gres, nodes
from .gres import Card, Gpu
from .nodes import Node
from .options import Options


@dataclass(frozen=True)
class Wish:
    # None keeps what the node has.
    features: Sequence[str] | None = None
    real_memory: int | None = None

    @classmethod
    def of(cls, params: Mapping[str, Any]) -> Wish:
        # A survey's "a, b" arrives split at the comma.
        features = None if params["features"] is None else [name.strip() for name in params["features"] if name.strip()]
        return cls(features, params["real_memory"] or None)


@dataclass(frozen=True)
class Machine:
    name: str
    # In PCI order.
    cards: Sequence[Card]
    memory_mib: int
    options: Options
    gres_conf: str
    has_nvml: bool = False


@dataclass(frozen=True)
class Description:
    options: Options
    gres_conf: str
    gpus: dict[str, int]
    memory_mib: int
    features: tuple[str, ...]

    def differences(self, node: Node) -> list[str]:
        """The controller silently ignores these when a known node registers again."""
        compared = (
            ("GPUs", gres_text(dict(node.gpus)), gres_text(self.gpus)),
            ("RealMemory", str(node.memory_mib), str(self.memory_mib)),
            ("features", ",".join(sorted(node.features)), ",".join(sorted(self.features))),
        )
        return [f"{what} {old or 'none'} -> {new or 'none'}" for what, old, new in compared if old != new]


def gres_text(gpus: dict[str, int]) -> str:
    return ",".join(f"gpu:{kind}:{count}" if kind else f"gpu:{count}" for kind, count in sorted(gpus.items()))


def check(wish: Wish, memory_mib: int) -> None:
    if odd := [feature for feature in wish.features or () if not re.fullmatch(r"\w[\w.+:-]*", feature, re.ASCII)]:
        raise Refusal(f"The feature {odd[0][:80]!r} may hold only letters, digits and _.+:-")
    if wish.real_memory is not None and not 0 < wish.real_memory <= memory_mib:
        raise Refusal(f"slurm_node_real_memory must be from 1 to {memory_mib}, the MiB that this host has.")


def real_memory(detected: int, former: int | None) -> int:
    """2% below what there is, since firmware and kernels move the figure. One that is near enough stays."""
    return former if former and detected * 0.9 <= former <= detected else detected * 98 // 100


def _refuse_loss(machine: Machine, wish: Wish, node: Node) -> None:
    if len(machine.cards) < sum(node.gpus.values()):
        lost = f"{sum(node.gpus.values())} GPUs and now has {len(machine.cards)}"
    elif machine.memory_mib < node.memory_mib and not wish.real_memory:
        lost = f"{node.memory_mib} MiB and now has {machine.memory_mib}"
    else:
        return
    raise Refusal(
        f"{node.name} registered with {lost}, which looks like a hardware fault. If it is intended, stop slurmd, run "
        f"`scontrol delete nodename={node.name}`, and run this again."
    )


def describe(machine: Machine, wish: Wish, node: Node | None) -> Description:
    check(wish, machine.memory_mib)
    former = machine.options
    if node:
        _refuse_loss(machine, wish, node)
    kinds = [*(node.gpus if node else ()), *(gpu.kind for gpu in gres.listed(machine.gres_conf, machine.name))]
    gpus = [Gpu(card.file, gres.kind_of(card.name, kinds)) for card in machine.cards]
    counts = dict(Counter(gpu.kind for gpu in gpus))
    stated_memory = former.get("RealMemory") or ""
    former_memory = node.memory_mib if node else int(stated_memory) if stated_memory.isdigit() else None
    memory = wish.real_memory or real_memory(machine.memory_mib, former_memory)
    former_features = node.features if node else (former.get("Feature") or "").split(",")
    features = tuple(dict.fromkeys(filter(None, former_features if wish.features is None else wish.features)))
    other_gres = [item for item in nodes.gres_items(former.get("Gres") or "") if item.partition(":")[0] != "gpu"]
    options = former.setting(
        RealMemory=str(memory), Gres=",".join([gres_text(counts), *other_gres]), Feature=",".join(features)
    )
    gres_conf = gres.render(machine.gres_conf, machine.name, gpus, machine.has_nvml, bool(node and node.invalid))
    return Description(replace(options, dynamic=True), gres_conf, counts, memory, features)
