"""Changes to a gres.conf. Each device file keeps its keys, and what can no longer be used becomes a comment."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator, Mapping, Sequence

from ..._host.errors import Refusal
from ..._host.files import newline_of
from .. import conf, gres
from ..gres import Gpu
from . import gpu_types, gres_check
from .gres_check import Hardware

# What a new line states afresh.
_OWN_KEYS = ("nodename", "name", "type", "file", "files", "count")
CORE_KEYS = ("cores", "cpus")


def _refuse_shared(line: str, settings: Mapping[str, str], node: str) -> None:
    if gres.is_shared(settings):
        shown = conf.printable(line.strip())
        raise Refusal(f"This line of gres.conf is wrong for {node}, and other nodes share it: {shown}")


def _with_line_end(line: str, newline: str) -> str:
    return line if line.endswith("\n") else line + newline


def _prefix(text: str, node: str) -> str:
    return f"NodeName={node} " if any("nodename" in settings for _text, settings in conf.lines(text)) else ""


def _gpu_line(gpu: Gpu, former: str, flags: str, dropped: Sequence[str], unused: Sequence[str]) -> str:
    """`former` is the line that had this file. Keys that are `unused` go into its comment."""
    written = conf.as_written(former)
    words = [gpu.line]
    if "multiplefiles" in written:
        words = [words[0].rpartition(" File=")[0]]
    words += [text for key, text in written.items() if key not in (*_OWN_KEYS, *dropped, *unused)]
    if flags and "flags" not in written:
        words.append(flags)
    if set_aside := [written[key] for key in unused if key in written]:
        words.append(f"# The controller rejected {' '.join(set_aside)}")
    return " ".join([*words, *re.findall(r"#[^\r\n]*", former)])


def _typed_as_before(text: str, hardware: Hardware, gpus: Sequence[Gpu]) -> Sequence[Gpu]:
    """A node that registers no type ignores those of its lines, which must then all have one."""
    kinds = {gpu.file: gpu.kind for gpu in gres.listed(text, hardware.node) if gpu.kind}
    if not kinds or any(gpu.kind for gpu in gpus):
        return gpus
    return [
        Gpu(card.file, kinds.get(card.file) or gpu_types.type_of(card.name, kinds.values())) for card in hardware.cards
    ]


def _gpu_lines(
    text: str, hardware: Hardware, gpus: Sequence[Gpu], dropped: Sequence[str], unused: Sequence[str]
) -> tuple[list[str], list[str]]:
    """The new lines, and the former ones whose keys no new line has taken."""
    former = [(line, settings) for line, settings in conf.lines(text) if gres.describes(settings, "gpu", hardware.node)]
    gpus = _typed_as_before(text, hardware, gpus)
    stated_flags = {
        gres_check.flags_of(settings): conf.as_written(line)["flags"]
        for line, settings in former
        if "flags" in settings
    }
    if len(stated_flags) > 1:
        shown = conf.printable(" and ".join(stated_flags.values()))
        raise Refusal(f"gres.conf has {shown}, and slurmd needs the same Flags on all GPUs of a node. Choose one.")
    line_of: dict[str, str] = {}
    for line, settings in former:
        for file in gres.files_of(settings):
            line_of.setdefault(file, line)
    order = list(line_of)
    has_links = any("links" in settings or "link" in settings for _text, settings in former)
    if has_links and {gpu.file for gpu in gpus} <= {*order}:
        # Links= counts GPUs by their place.
        gpus = sorted(gpus, key=lambda gpu: order.index(gpu.file))
    flags = next(iter(stated_flags.values()), "")
    taken = {line_of.get(gpu.file) for gpu in gpus}
    left = [line for line, settings in former if line not in taken and ("#" in line or set(settings) - {*_OWN_KEYS})]
    return [_gpu_line(gpu, line_of.get(gpu.file, ""), flags, dropped, unused) for gpu in gpus], left


def advised_lines(text: str, hardware: Hardware, gpus: Sequence[Gpu]) -> list[str]:
    """Returns the lines that a person should put in place of the node's GPU lines."""
    lines = [conf.printable(line) for line in _gpu_lines(text, hardware, gpus, ["autodetect"], ())[0]]
    return lines if gres.autodetect(text, hardware.node) == "off" else ["AutoDetect=off", *lines]


def _as_comment(line: str) -> Iterator[str]:
    return (f"# {part}" for part in line.rstrip("\r\n").replace("\r\n", "\n").split("\n"))


def _rewritten(text: str, hardware: Hardware, gpus: Sequence[Gpu], unused: Sequence[str] = ()) -> str:
    """Writes one line for each GPU, in place of the node's former ones."""
    node, newline = hardware.node, newline_of(text)
    is_unusable = gres.autodetect(text, node) == "nvml" and not hardware.detects(text)
    new, left = _gpu_lines(text, hardware, gpus, ["autodetect"] if is_unusable else [], unused)
    prefix = _prefix(text, node)
    waiting = [*(part for line in left for part in _as_comment(line)), *(prefix + line for line in new)]
    result = []
    for line, settings in conf.lines(text):
        if gres.describes(settings, "gpu", node):
            _refuse_shared(line, settings, node)
            result += [each + newline for each in waiting]
            waiting = []
        else:
            result.append(_with_line_end(line, newline))
    return "".join([*result, *(each + newline for each in waiting)])


def _without_unusable_autodetect(text: str, hardware: Hardware) -> str:
    node = hardware.node
    if gres.autodetect(text, node) != "nvml" or hardware.detects(text):
        return text
    kept = []
    for line, settings in conf.lines(text):
        is_unusable = settings.get("autodetect", "").lower() == "nvml" and gres.applies(settings, node)
        if is_unusable and "nvml" in hardware.detection.fails:
            _refuse_shared(line, settings, node)
        if not is_unusable or "name" in settings or gres.is_shared(settings):
            kept.append(line)
    return "".join(kept)


def fixed(text: str, hardware: Hardware, gpus: Sequence[Gpu], unused: Sequence[str] = ()) -> str:
    """The smallest change that makes slurmd offer these GPUs."""
    if not unused and gres_check.works(text, hardware, gpus):
        return text
    text = _without_unusable_autodetect(text.removeprefix(conf.BOM), hardware)
    if not unused and gres_check.works(text, hardware, gpus):
        return text
    return _rewritten(text, hardware, gpus, unused)


def _edit_lines(text: str, resource: str, node: str, change: Callable[[str, Mapping[str, str]], str]) -> str:
    result = []
    for line, settings in conf.lines(text):
        changed = change(line, settings) if gres.describes(settings, resource, node) else line
        if changed != line:
            _refuse_shared(line, settings, node)
        result.append(changed)
    return "".join(result)


def with_shards(text: str, node: str, count: int | None) -> str:
    """Each GPU gets the same share. None keeps the lines that there are."""
    if count is None or count == gres.shards(text, node):
        return text
    lines, newline = gres.records(text, "shard", node), newline_of(text)
    if not count:
        return _edit_lines(text, "shard", node, lambda _line, _settings: "")
    if not lines:
        ended = _with_line_end(text, newline) if text else ""
        return f"{ended}{_prefix(text, node)}Name=shard Count={count}{newline}"
    places = sum(len(gres.files_of(line)) or 1 for line in lines)
    if count % places:
        raise Refusal(
            f"{count} shards cannot be spread evenly over the shard lines of {node} in gres.conf. Edit those."
        )

    def recounted(line: str, settings: Mapping[str, str]) -> str:
        written = {**conf.as_written(line), "count": f"Count={count // places * (len(gres.files_of(settings)) or 1)}"}
        return " ".join([*written.values(), *re.findall(r"#[^\r\n]*", line)]) + newline

    return _edit_lines(text, "shard", node, recounted)


def with_moved_files(text: str, node: str, moves: Mapping[str, str]) -> str:
    """Follows cards that have come back under other minor numbers. A line that other nodes share is not changed."""
    if any(gres.is_shared(line) for line in gres.records(text, "gpu", node)):
        return text
    newline = newline_of(text)

    def moved(line: str, settings: Mapping[str, str]) -> str:
        files = gres.files_of(settings)
        if all(moves.get(file, file) == file for file in files) or "multiplefiles" in settings:
            return line
        written = conf.as_written(line)
        written["file" if "file" in written else "files"] = f"File={','.join(moves.get(file, file) for file in files)}"
        return " ".join([*written.values(), *re.findall(r"#[^\r\n]*", line)]) + newline

    return _edit_lines(text, "gpu", node, moved)


def node_lines(site: str, hardware: Hardware, gpus: Sequence[Gpu], count: int) -> list[str]:
    """What a gres.conf that many nodes share needs for this one, beside the `site`'s lines."""
    node, lines = hardware.node, []
    if not gres_check.works(site, hardware, gpus):
        if gres.autodetect(site, node) == "nvml" and not hardware.detects(site):
            lines.append("AutoDetect=off")
        if not gres.listed(site, node):
            lines += [gpu.line for gpu in gpus]
    if count and not gres.shards(site, node):
        lines.append(f"Name=shard Count={count}")
    return [f"NodeName={node} {line}" for line in lines]
