"""gres.conf: one line for each GPU, in PCI order, since a job's CUDA_VISIBLE_DEVICES is the position of its line."""

from __future__ import annotations

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from .._host.errors import Refusal
from .._host.files import newline_of
from . import conf, hostlist

BRAND_WORDS = ("nvidia", "tesla", "geforce", "quadro", "grid")


@dataclass(frozen=True)
class Card:
    name: str
    file: str


@dataclass(frozen=True)
class Gpu:
    file: str
    kind: str

    @property
    def line(self) -> str:
        return f"Name=gpu {f'Type={self.kind} ' if self.kind else ''}File={self.file}"


def kind_of(name: str, in_use: Iterable[str] = ()) -> str:
    """Slurm's Type for a card: "NVIDIA A100-SXM4-80GB" is a100. One that jobs already ask for stays, if it fits."""
    words = re.findall(r"[a-z0-9]+", name.lower())
    for kind in in_use:
        if kind and "_".join(["", *re.findall(r"[a-z0-9]+", kind.lower()), ""]) in "_".join(["", *words, ""]):
            return kind
    while words[1:] and words[0] in BRAND_WORDS:
        words.pop(0)
    return words[0] if words and re.search(r"[0-9]", words[0]) else "_".join(words) or "nvidia"


def _applies(settings: dict[str, str], node: str) -> bool:
    return node in hostlist.expand(settings.get("nodename", node))


def _is_gpu(settings: dict[str, str], node: str) -> bool:
    return settings.get("name", "").lower() == "gpu" and _applies(settings, node)


def _refuse_shared(line: str, settings: dict[str, str], node: str) -> None:
    if len(hostlist.expand(settings.get("nodename", node))) > 1:
        raise Refusal(f"This line of gres.conf is wrong for {node}, and other nodes share it: {line.strip()}")


def listed(text: str, node: str) -> list[Gpu]:
    lines = (settings for _, settings in conf.lines(text) if _is_gpu(settings, node))
    return [Gpu(file, line.get("type", "")) for line in lines for file in hostlist.expand(line.get("file", ""))]


def render(former: str, node: str, gpus: Sequence[Gpu], has_nvml: bool, rejected: bool = False) -> str:
    """Lines that are already right stay, with their Cores= and Links=, unless the controller has `rejected` them."""
    lines = list(conf.lines(former))
    if conf.includes(former):
        raise Refusal(
            "gres.conf has an Include line, so its GPUs cannot be checked. Put the included lines in its place."
        )
    rewrite = rejected or listed(former, node) != list(gpus)
    newline, kept = newline_of(former), []
    for line, settings in lines:
        # Without its plugin, AutoDetect=nvml registers no GPU at all.
        blind = not has_nvml and settings.get("autodetect", "").lower() == "nvml" and _applies(settings, node)
        if not blind and not (rewrite and _is_gpu(settings, node)):
            kept.append(line)
            continue
        _refuse_shared(line, settings, node)
        rewrite = rewrite or _is_gpu(settings, node)
    if not rewrite:
        return "".join(kept)
    kept = [line for line in kept if not any(_is_gpu(settings, node) for _, settings in conf.lines(line))]
    prefix = f"NodeName={node} " if any("nodename" in settings for _, settings in lines) else ""
    # No Cores=: from 24.11 a GPU that is near only part of a socket invalidates the node.
    ours = [prefix + gpu.line + newline for gpu in gpus]
    return "".join([*kept, newline * bool(kept and not kept[-1].endswith("\n")), *ours])


def _is_shard(settings: dict[str, str], node: str) -> bool:
    return settings.get("name", "").lower() == "shard" and _applies(settings, node)


def shards(text: str, node: str) -> int:
    counts = (settings.get("count", "") for _, settings in conf.lines(text) if _is_shard(settings, node))
    return sum(int(count) for count in counts if count.isdecimal())


def with_shards(text: str, node: str, count: int | None) -> str:
    """Slurm spreads the count evenly over the GPUs. None keeps the lines that there are."""
    if count is None or count == shards(text, node):
        return text
    lines, newline = list(conf.lines(text)), newline_of(text)
    for line, settings in lines:
        if _is_shard(settings, node):
            _refuse_shared(line, settings, node)
    kept = [line.rstrip("\r\n") for line, settings in lines if not _is_shard(settings, node)]
    prefix = f"NodeName={node} " if any("nodename" in settings for _, settings in lines) else ""
    return "".join(line + newline for line in [*kept, *[f"{prefix}Name=shard Count={count}"] * bool(count)])


def _autodetect(text: str, node: str) -> str:
    """A node's own setting beats the one for all."""
    stated = [line for _, line in conf.lines(text) if "autodetect" in line and _applies(line, node)]
    return max(stated, key=lambda line: "nodename" in line)["autodetect"].lower() if stated else "off"


def _detects(text: str, node: str, has_nvml: bool) -> bool:
    return _autodetect(text, node) in (("nvidia", "nvml") if has_nvml else ("nvidia",))


def covers(text: str, node: str, gpus: Sequence[Gpu], count: int | None, has_nvml: bool) -> bool:
    """Whether these lines register the node's GPUs and shards. A site's own may list the GPUs in any order."""
    stated, detects = listed(text, node), _detects(text, node, has_nvml)
    right = sorted(gpu.file for gpu in stated) == sorted(gpu.file for gpu in gpus) and all(
        gpu.kind in ("", found.kind) or (detects and not found.kind)
        for found in stated
        for gpu in gpus
        if gpu.file == found.file
    )
    blind = _autodetect(text, node) == "nvml" and not has_nvml
    return not blind and (right if stated else detects) and count in (None, shards(text, node))


def node_lines(site: str, node: str, gpus: Sequence[Gpu], count: int, has_nvml: bool) -> list[str]:
    """What a gres.conf that many nodes share needs for this one, beside the `site`'s lines."""
    lines = ["AutoDetect=off"] * (_autodetect(site, node) == "nvml" and not has_nvml)
    if not listed(site, node) and not _detects(site, node, has_nvml):
        lines += [gpu.line for gpu in gpus]
    if count and not shards(site, node):
        lines.append(f"Name=shard Count={count}")
    return [f"NodeName={node} {line}" for line in lines]
