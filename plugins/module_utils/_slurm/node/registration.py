"""Decides how a node is described to Slurm, and whether the controller's record of it is still right."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from enum import Enum
from typing import Any

from ..._host.errors import Refusal
from .. import conf, gres
from ..client import nodes
from ..client.nodes import Node
from ..controller import own_files
from ..gres import Card, Detection, Gpu
from . import gres_check, gres_edit, membership
from .cluster_config import ClusterConfig
from .gres_check import Hardware
from .gres_edit import CORE_KEYS
from .options import Options

MAX_SHARDS = 1024


# As Ansible reads a bool.
YES, NO = ("true", "t", "yes", "y", "on", "1", "1.0"), ("false", "f", "no", "n", "off", "0", "0.0")


class Mode(str, Enum):
    DYNAMIC = "dynamic"
    STATIC = "static"
    VERIFY = "verify"


def _words(given: Sequence[str] | None) -> list[str] | None:
    # A survey's "a, b" arrives split at the comma.
    return None if given is None else list(dict.fromkeys(word.strip() for word in given if word.strip()))


def _number(given: object, option: str) -> int | None:
    """Such options have no type in the role's spec, since an INI inventory can only leave them empty."""
    if given is None or given == "":
        return None
    if not (whole := re.fullmatch(r"\s*(-?[0-9]{1,18})(\.0*)?\s*", str(given))):
        raise Refusal(f"slurm_node_{option} must be a whole number, not {given!r:.80}.")
    return int(whole[1])


def _flag(given: object) -> bool | None:
    word = str(given).strip().lower()
    if word not in ("none", "", *YES, *NO):
        raise Refusal(f"slurm_node_configless must be true, false or empty, not {given!r:.80}.")
    return word in YES if word in (*YES, *NO) else None


@dataclass(frozen=True)
class RegistrationRequest:
    """None keeps what the node has."""

    features: Sequence[str] | None = None
    real_memory: int | None = None
    mode: Mode = Mode.DYNAMIC
    partitions: Sequence[str] | None = None
    # For each GPU.
    shards: int | None = None
    joins_drained: bool = False
    configless: bool | None = None

    @classmethod
    def of(cls, params: Mapping[str, Any]) -> RegistrationRequest:
        return cls(
            _words(params["features"]),
            _number(params["real_memory"], "real_memory") or None,
            Mode(params["registration"]),
            _words(params["partitions"]),
            _number(params["shards"], "shards"),
            params["initial_state"] == "drained",
            _flag(params["configless"]),
        )


@dataclass(frozen=True)
class Machine:
    name: str
    # In PCI order, and then the ignored ones.
    cards: Sequence[Card]
    memory_mib: int
    options: Options
    # On a configless node, the controller's.
    gres_conf: str
    # The same with the files that it includes, if there are any.
    gres_with_includes: str | None = None
    detection: Detection = field(default_factory=Detection)
    # CPUs=, Sockets= and so on, for a NodeName line.
    layout: Mapping[str, str] = field(default_factory=dict)
    config: ClusterConfig = field(default_factory=ClusterConfig)
    configless: bool = False
    # For --conf-server. None if the options have one, or DNS names it.
    conf_server: str | None = None

    @property
    def hardware(self) -> Hardware:
        ignored = [card for card in self.cards if card.ignored]
        return Hardware(self.name, [card for card in self.cards if not card.ignored], self.detection, ignored)

    @property
    def whole_gres(self) -> str:
        return self.gres_conf if self.gres_with_includes is None else self.gres_with_includes


@dataclass(frozen=True)
class Description:
    options: Options
    gres_conf: str
    gpus: dict[str, int]
    memory_mib: int
    features: tuple[str, ...]
    devices: Sequence[Gpu] = ()
    # None where any count will do.
    shards: int | None = None
    cpus: int | None = None
    # For slurm.conf.
    line: str = ""
    # What a configless node needs in the controller's gres.conf, beside the site's lines.
    gres_lines: Sequence[str] | None = None

    @property
    def controller_lines(self) -> str:
        return "".join(f"{line}\n" for line in (self.line, *(self.gres_lines or ())))

    def differences(self, node: Node) -> list[str]:
        """The controller silently ignores these when a known node registers again."""
        compared = (
            ("GPUs", gres_text(dict(sorted(node.gpus.items()))), gres_text(dict(sorted(self.gpus.items())))),
            ("RealMemory", str(node.memory_mib), str(self.memory_mib)),
            ("features", ",".join(sorted(node.features)), ",".join(sorted(self.features))),
            ("shards", node.shards, node.shards if self.shards is None else self.shards),
            ("CPUs", node.cpus, self.cpus or node.cpus),
        )
        return [f"{what} {old or 'none'} -> {new or 'none'}" for what, old, new in compared if old != new]


def gres_text(gpus: dict[str, int]) -> str:
    return ",".join(f"gpu:{kind}:{count}" if kind else f"gpu:{count}" for kind, count in gpus.items())


def check(request: RegistrationRequest, memory_mib: int) -> None:
    if odd := [feature for feature in request.features or () if not re.fullmatch(r"\w[\w.+:-]*", feature, re.ASCII)]:
        raise Refusal(f"The feature {odd[0][:80]!r} may hold only letters, digits and _.+:-")
    if request.real_memory is not None and not 0 < request.real_memory <= memory_mib:
        raise Refusal(f"slurm_node_real_memory must be from 1 to {memory_mib}, the MiB that this host has.")
    if request.shards is not None and not 0 <= request.shards <= MAX_SHARDS:
        raise Refusal(f"slurm_node_shards is the count for each GPU, from 0 to {MAX_SHARDS}.")
    for name in request.partitions or ():
        own_files.check_name(name)


def real_memory(detected: int, former: int | None) -> int:
    """2% below what there is, since firmware and kernels move the figure. One that is near enough stays."""
    return former if former and detected * 0.9 <= former <= detected else detected * 98 // 100


def _refuse_lost_hardware(machine: Machine, request: RegistrationRequest, node: Node) -> None:
    hardware = machine.hardware
    is_explained = hardware.ignored and gres_check.has_registered_cards(machine.whole_gres, hardware, node.gpus)
    if len(hardware.cards) < sum(node.gpus.values()) and not is_explained:
        lost = f"{sum(node.gpus.values())} GPUs and now has {len(hardware.cards)}"
    elif machine.memory_mib < node.memory_mib and not request.real_memory:
        lost = f"{node.memory_mib} MiB and now has {machine.memory_mib}"
    else:
        return
    advice = (
        f"stop slurmd, run `scontrol delete nodename={node.name}`"
        if node.dynamic
        else f"correct its line in the controller's {own_files.NODES}, restart slurmctld"
    )
    raise Refusal(
        f"{node.name} registered with {lost}, which looks like a hardware fault. If it is intended, {advice}, and "
        "run this again."
    )


def is_site_defined(machine: Machine, request: RegistrationRequest, node: Node | None) -> bool:
    """Whether the site wrote the node's description. Whatever works in such a description is kept."""
    return bool(node and (request.mode is Mode.VERIFY or not (node.dynamic or machine.config.own_line)))


def _devices(machine: Machine, node: Node | None, former_gres: str) -> list[Gpu]:
    # A line that the site wrote has the types that the site wants. Ours may be those of cards that were replaced.
    may_be_outdated = not node or node.dynamic or machine.config.own_line
    registered = node.gpus if node else nodes.gpu_counts(former_gres)
    if not node and not gres_check.offered(machine.whole_gres, machine.hardware, registered):
        registered = {}
    is_rejected = bool(node and node.invalid)
    return gres_check.choose_types(machine.whole_gres, machine.hardware, registered, may_be_outdated, is_rejected)


def _counts(gpus: Sequence[Gpu], former_gres: str) -> dict[str, int]:
    """Slurm numbers the GPUs type by type, in the order of Gres=. So a new one follows the PCI bus, as CUDA does."""
    counts, former = dict(Counter(gpu.kind for gpu in gpus)), nodes.gpu_counts(former_gres)
    return former if former == counts else counts


def _rejected_keys(machine: Machine, node: Node | None) -> Sequence[str]:
    """From 24.11, a GPU that is near only part of a socket invalidates the node."""
    found = re.search(r"core specification (\S+)", node.reason or "") if node and node.invalid else None
    stated = (line.get(key) for line in gres.records(machine.gres_conf, "gpu", machine.name) for key in CORE_KEYS)
    return CORE_KEYS if found and found[1] in stated else ()


def covers(text: str, machine: Machine, wanted: Description) -> bool:
    """Whether these lines register the node's GPUs and shards."""
    has_gpus = gres_check.works(text, machine.hardware, wanted.devices)
    return has_gpus and gres_check.has_shards(text, machine.name, wanted.shards)


def _own_gres_conf(machine: Machine, wanted: Description, node: Node | None) -> str:
    if machine.gres_with_includes is not None:
        if not covers(machine.gres_with_includes, machine, wanted):
            place = "gres.conf, whose Include lines keep the role from editing it,"
            raise Refusal(gres_correction(machine, wanted, place))
        return machine.gres_conf
    text = gres_edit.fixed(machine.gres_conf, machine.hardware, wanted.devices, _rejected_keys(machine, node))
    if node and node.shards == wanted.shards and gres_check.has_shards(text, machine.name, wanted.shards):
        return text
    return gres_edit.with_shards(text, machine.name, wanted.shards)


def _memory(machine: Machine, request: RegistrationRequest, node: Node | None) -> int:
    if request.real_memory:
        return request.real_memory
    # 1 is Slurm's default, with which no job that asks for memory starts.
    if node and is_site_defined(machine, request, node) and 1 < node.memory_mib <= machine.memory_mib:
        return node.memory_mib
    stated = machine.options.get("RealMemory") or ""
    return real_memory(machine.memory_mib, node.memory_mib if node else int(stated) if stated.isdigit() else None)


def _features(machine: Machine, request: RegistrationRequest, node: Node | None) -> tuple[str, ...]:
    former = node.features if node else (machine.options.get("Feature") or "").split(",")
    features = [feature for feature in (former if request.features is None else request.features) if feature]
    if request.partitions is None:
        features += [feature for feature in former if feature.startswith(membership.PREFIX)]
    else:
        features = membership.features_for(machine.name, features, request.partitions, machine.config.partitions)
    return tuple(dict.fromkeys(features))


def _options(machine: Machine, dynamic: bool, resources: Mapping[str, str]) -> Options:
    options = machine.options
    if not machine.configless or machine.conf_server:
        options = options.served_by(machine.conf_server if machine.configless else None)
    return replace(options.setting(**resources), dynamic=True) if dynamic else replace(options, dynamic=False, conf={})


def describe(machine: Machine, request: RegistrationRequest, node: Node | None) -> Description:
    check(request, machine.memory_mib)
    by_site, verifies = is_site_defined(machine, request, node), request.mode is Mode.VERIFY
    dynamic = machine.options.dynamic if verifies else request.mode is Mode.DYNAMIC
    if node and not by_site:
        _refuse_lost_hardware(machine, request, node)
    former_gres = (node.gres if node and not node.dynamic else machine.options.get("Gres")) or ""
    gpus = _devices(machine, node, former_gres)
    counts = _counts(gpus, former_gres)
    memory, features = _memory(machine, request, node), _features(machine, request, node)
    asked = None if request.shards is None else request.shards * len(gpus)
    shards = sum(nodes.gpu_counts(former_gres, "shard").values()) if asked is None else asked
    others = [item for item in nodes.gres_items(former_gres) if item.partition(":")[0] not in ("gpu", "shard")]
    if shards:
        others.insert(0, f"shard:{shards}")
    gres_value = ",".join([gres_text(counts), *others])
    resources = {"RealMemory": str(memory), "Gres": gres_value, "Feature": ",".join(features)}
    stated = {"NodeName": machine.name, **machine.layout, **resources}
    cpus = int(machine.layout.get("CPUs", 0))
    described = Description(
        _options(machine, dynamic, resources),
        machine.gres_conf,
        counts,
        memory,
        features,
        gpus,
        shards=shards or asked,
        cpus=None if dynamic or (node and by_site and node.cpus <= cpus) else cpus,
        line=" ".join(f"{key}={value}" for key, value in stated.items() if value),
    )
    if machine.configless:
        lines = list(machine.config.own_gres)
        if not covers(machine.gres_conf, machine, described) or gres.shards(machine.gres_conf, machine.name) != shards:
            lines = gres_edit.node_lines(machine.config.site_gres, machine.hardware, gpus, shards)
        return replace(described, gres_lines=lines)
    return described if verifies else replace(described, gres_conf=_own_gres_conf(machine, described, node))


def correction(machine: Machine, wanted: Description, node: Node | None) -> str:
    place, line = "the controller's slurm.conf", wanted.line
    if wanted.options.dynamic:
        place, line = "slurmd's options", f'SLURMD_OPTIONS="{wanted.options}"'
    if node is None:
        return f"The controller does not know {machine.name}. This belongs in {place}:{conf.indented([line])}"
    differences = "; ".join(wanted.differences(node))
    return (
        f"The line of {machine.name} in {place} does not fit ({differences}). Unless the hardware is at fault, it "
        f"should say:{conf.indented([line])}"
    )


def gres_correction(machine: Machine, wanted: Description, place: str) -> str:
    if machine.whole_gres.startswith(conf.BOM):
        return f"{place} starts with a byte order mark, and slurmd cannot read it. Save it without one."
    lines = gres_edit.advised_lines(machine.whole_gres, machine.hardware, wanted.devices)
    if wanted.shards:
        lines.append(f"Name=shard Count={wanted.shards}")
    shown = conf.indented([f"NodeName={machine.name} {line}" for line in lines])
    return f"{place} does not describe the GPUs of {machine.name}. These should be its only lines for them:{shown}"


def partition_problems(
    name: str, features: Sequence[str], request: RegistrationRequest, known: Mapping[str, membership.Rule]
) -> Iterator[str]:
    if lines := membership.missing_lines(name, features, request.partitions or (), known, request.mode is Mode.STATIC):
        yield f"For slurm_node_partitions, the controller's slurm.conf lacks:{conf.indented(lines)}"


def mode_problem(name: str, is_dynamic: bool, request: RegistrationRequest) -> str | None:
    if request.mode is Mode.DYNAMIC and not is_dynamic:
        return f"{name} is a static node of slurm.conf. Set slurm_node_registration to static or verify."
    if request.mode is Mode.STATIC and is_dynamic:
        return (
            f"{name} is a dynamic node. To make it static, drain it, stop slurmd, run `scontrol delete "
            f"nodename={name}`, and run this again."
        )
    return None


def describe_or_refuse(machine: Machine, request: RegistrationRequest, node: Node | None) -> Description:
    """Refuses if lines are wrong that only the site may write, and prints the right ones."""
    if node and (problem := mode_problem(node.name, node.dynamic, request)):
        raise Refusal(problem)
    wanted = describe(machine, request, node)
    found = list(partition_problems(machine.name, wanted.features, request, machine.config.partitions))
    if node and is_site_defined(machine, request, node) and wanted.differences(node):
        found.append(correction(machine, wanted, node))
    if machine.configless:
        config = replace(machine.config, own_gres=wanted.gres_lines or ())
        text = config.gres if request.mode is Mode.STATIC else machine.gres_conf
        if not covers(text, machine, wanted):
            found.append(gres_correction(machine, wanted, "The controller's gres.conf"))
    if found:
        raise Refusal("\n".join(found))
    return wanted
