"""What the lines of a gres.conf say of one node."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass

from . import conf, hostlist


@dataclass(frozen=True)
class Card:
    # Empty for an ignored card that the driver does not list.
    name: str
    file: str
    ignored: bool = False


@dataclass(frozen=True)
class Gpu:
    file: str
    kind: str

    @property
    def line(self) -> str:
        return f"Name=gpu Type={self.kind} File={self.file}" if self.kind else f"Name=gpu File={self.file}"


@dataclass(frozen=True)
class Detection:
    """What this node's slurmd makes of the values of AutoDetect."""

    finds_gpus: frozenset[str] = frozenset()
    # With these it reads no line at all.
    fails: frozenset[str] = frozenset({"nvml"})


def applies(settings: Mapping[str, str], node: str) -> bool:
    return node in hostlist.expand(settings.get("nodename", node))


def is_shared(settings: Mapping[str, str]) -> bool:
    return len(hostlist.expand(settings.get("nodename", ""))) > 1


def describes(settings: Mapping[str, str], resource: str, node: str) -> bool:
    return settings.get("name", "").lower() == resource and applies(settings, node)


def records(text: str, resource: str, node: str) -> list[dict[str, str]]:
    return [settings for _text, settings in conf.lines(text) if describes(settings, resource, node)]


def files_of(settings: Mapping[str, str]) -> list[str]:
    """One for each GPU. MultipleFiles is one GPU, which is known by its /dev/nvidiaN."""
    if several := hostlist.expand(settings.get("multiplefiles", "")):
        return [next((file for file in several if file.rstrip("0123456789").endswith("/nvidia")), several[0])]
    stated = settings.get("file", settings.get("files", ""))
    return [file for item in hostlist.items(stated) for file in hostlist.expand(item)]


def count_of(settings: Mapping[str, str]) -> int:
    stated = settings.get("count", "")
    return int(stated) if stated.isdecimal() else len(files_of(settings)) or 1


def listed(text: str, node: str) -> list[Gpu]:
    return [Gpu(file, line.get("type", "")) for line in records(text, "gpu", node) for file in files_of(line)]


def shards(text: str, node: str) -> int:
    return sum(count_of(line) for line in records(text, "shard", node))


def autodetect(text: str, node: str) -> str:
    """A node's own setting beats the one for all. On a Name= line, it counts only after NodeName=."""
    stated = [
        line
        for _text, line in conf.lines(text)
        if "autodetect" in line and applies(line, node) and ("nodename" in line or "name" not in line)
    ]
    return max(stated, key=lambda line: "nodename" in line)["autodetect"].lower() if stated else "off"
