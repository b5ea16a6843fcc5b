"""gres.conf: one line for each GPU, in PCI order, since a job's CUDA_VISIBLE_DEVICES is the position of its line."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

from .._host.errors import Refusal
from .._host.files import newline_of
from . import hostlist

BRAND_WORDS = ("nvidia", "tesla", "geforce", "quadro", "grid")


@dataclass(frozen=True)
class Card:
    name: str
    file: str


@dataclass(frozen=True)
class Gpu:
    file: str
    kind: str


def kind_of(name: str, in_use: Iterable[str] = ()) -> str:
    """Slurm's Type for a card: "NVIDIA A100-SXM4-80GB" is a100. One that jobs already ask for stays, if it fits."""
    words = re.findall(r"[a-z0-9]+", name.lower())
    for kind in in_use:
        if kind and "_".join(["", *re.findall(r"[a-z0-9]+", kind.lower()), ""]) in "_".join(["", *words, ""]):
            return kind
    while words[1:] and words[0] in BRAND_WORDS:
        words.pop(0)
    return words[0] if words and re.search(r"[0-9]", words[0]) else "_".join(words) or "nvidia"


def _lines(text: str) -> Iterator[tuple[str, dict[str, str]]]:
    """Each line as it is written, with any continuation, and its settings."""
    for line in re.findall(r"(?:\\[ \t]*\r?\n|[^\n])+\n?|\n", text):
        bare = re.sub(r"#.*", "", line)
        pairs = re.findall(r'(\w+)\s*=\s*("[^"]*"|\S+)', re.sub(r"\\[ \t]*\r?\n", "", bare))
        yield line, {key.lower(): value.strip('"') for key, value in pairs}


def _applies(settings: dict[str, str], node: str) -> bool:
    return node in hostlist.expand(settings.get("nodename", node))


def _is_gpu(settings: dict[str, str], node: str) -> bool:
    return settings.get("name", "").lower() == "gpu" and _applies(settings, node)


def listed(text: str, node: str) -> list[Gpu]:
    lines = (settings for _, settings in _lines(text) if _is_gpu(settings, node))
    return [Gpu(file, line.get("type", "")) for line in lines for file in hostlist.expand(line.get("file", ""))]


def render(former: str, node: str, gpus: Sequence[Gpu], has_nvml: bool, rejected: bool = False) -> str:
    """Lines that are already right stay, with their Cores= and Links=, unless the controller has `rejected` them."""
    lines = list(_lines(former))
    if any(re.match(r"\s*include\s", line, re.IGNORECASE) for line, _ in lines):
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
        if len(hostlist.expand(settings.get("nodename", node))) > 1:
            raise Refusal(f"This line of gres.conf is wrong for {node}, and other nodes share it: {line.strip()}")
        rewrite = rewrite or _is_gpu(settings, node)
    if not rewrite:
        return "".join(kept)
    kept = [line for line in kept if not any(_is_gpu(settings, node) for _, settings in _lines(line))]
    prefix = f"NodeName={node} " if any("nodename" in settings for _, settings in lines) else ""
    # No Cores=: from 24.11 a GPU that is near only part of a socket invalidates the node.
    ours = [f"{prefix}Name=gpu Type={gpu.kind} File={gpu.file}{newline}" for gpu in gpus]
    return "".join([*kept, newline * bool(kept and not kept[-1].endswith("\n")), *ours])
