"""dnf's list of version locks, in which we own marked blocks and others own the rest."""

from __future__ import annotations

import fnmatch
import re
from collections.abc import Collection, Iterable

from ..._host.host import Host

PLUGIN = "python3-dnf-plugin-versionlock"
CONFIG = "/etc/dnf/plugins/versionlock.conf"


def path(host: Host) -> str:
    named = re.search(r"(?m)^locklist\s*=\s*(\S+)", host.peek(CONFIG))
    return named[1] if named else "/etc/dnf/plugins/versionlock.list"


def marker(label: str, mark: str) -> str:
    return f"# {mark} gpufleet.cluster {label}"


def _block(label_pattern: str) -> re.Pattern[str]:
    begin, end = (re.escape(marker("", mark)) + label_pattern for mark in ("BEGIN", "END"))
    return re.compile(rf"(?ms)^{begin}\r?\n(.*?)^{end}\r?(?:\n|\Z)")


def lines(versions: Iterable[tuple[str, str]]) -> str:
    """Lock lines, as the plugin writes them."""
    return "".join(f"{name}-{'' if ':' in version else '0:'}{version}.*\n" for name, version in sorted(versions))


def block_of(text: str, label: str) -> str:
    found = _block(re.escape(label)).search(text)
    return found[1].replace("\r\n", "\n") if found else ""


def with_block(text: str, label: str, block: str) -> str:
    """Puts the block in the place of the former one, or else at the end. An empty block is removed."""
    marked = f"{marker(label, 'BEGIN')}\n{block}{marker(label, 'END')}\n" if block else ""
    if found := _block(re.escape(label)).search(text):
        return text[: found.start()] + marked + _block(re.escape(label)).sub("", text[found.end() :])
    return text + marked if text.endswith("\n") or not (text and marked) else f"{text}\n{marked}"


def locked_by_others(text: str, names: Collection[str]) -> set[str]:
    entries = [line.strip() for line in _block(r"\S+").sub("", text).splitlines()]
    # name-epoch:version-release.arch; older lists put the epoch first, and a raw entry may stop after any part.
    patterns = {
        re.sub(r"^[0-9]+:|-(?:[0-9]+:)?[0-9][^-]*(?:-[0-9*][^-]*)?$", "", entry)
        for entry in entries
        if entry and entry[0] not in "#!"
    }
    return {name for pattern in patterns for name in fnmatch.filter(names, pattern)}
