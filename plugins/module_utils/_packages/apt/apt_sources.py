"""apt's source lists, in both formats."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass

from ..._host.files import MANAGED


@dataclass(frozen=True)
class Source:
    uri: str
    suite: str
    components: tuple[str, ...] = ()
    # apt stops working when two entries for one repository disagree on these.
    signed_by: str = ""
    trusted: str = ""

    @property
    def place(self) -> tuple[str, str]:
        return address(self.uri), self.suite


def address(uri: str) -> str:
    """One spelling for each repository: apt drops credentials and adds or removes slashes."""
    return re.sub(r"/+", "/", re.sub(r"//[^/@]*@", "//", uri)).rstrip("/")


def _one_line(text: str) -> Iterator[Source]:
    for line in text.splitlines():
        entry = re.fullmatch(r"deb\s+(?:\[([^]]*)\]\s*)?(\S+)\s+(\S+)(.*)", line.partition("#")[0].strip())
        if entry:
            options = dict(option.split("=", 1) for option in (entry[1] or "").split() if "=" in option)
            components = tuple(entry[4].split())
            yield Source(entry[2], entry[3], components, options.get("signed-by", ""), options.get("trusted", ""))


def _deb822(text: str) -> Iterator[Source]:
    for stanza in re.split(r"\n\n+", re.sub(r"(?m)^#.*\n?", "", text.replace("\r\n", "\n"))):
        fields = {key.lower(): value for key, value in re.findall(r"(?m)^([\w-]+):[ \t]*(.*(?:\n[ \t].*)*)", stanza)}
        enabled = fields.get("enabled", "yes").strip().lower() not in ("no", "false", "off", "0")
        if enabled and "deb" in fields.get("types", "").split():
            components = tuple(fields.get("components", "").split())
            signed_by, trusted = fields.get("signed-by", "").rstrip(), fields.get("trusted", "").strip()
            for uri in fields.get("uris", "").split():
                for suite in fields.get("suites", "").split():
                    yield Source(uri, suite, components, signed_by, trusted)


def parse(name: str, text: str) -> list[Source]:
    return list(_deb822(text) if name.endswith(".sources") else _one_line(text))


def missing_components(sources: Iterable[Source], distro: Collection[tuple[str, str]], wanted: Iterable[str]) -> str:
    """A .sources file that adds components to the system's own entries; empty if none lacks any."""
    entries: dict[tuple[str, str], list[Source]] = {}
    for source in sources:
        if source.place in distro:
            entries.setdefault(source.place, []).append(source)
    stanzas = []
    for same in entries.values():
        if missing := [name for name in wanted if not any(name in source.components for source in same)]:
            first = same[0]
            fields = {"Types": "deb", "URIs": first.uri, "Suites": first.suite, "Components": " ".join(missing)}
            fields |= {"Signed-By": first.signed_by, "Trusted": first.trusted}
            stanzas.append("".join(f"{key}: {value}\n" for key, value in fields.items() if value))
    return f"{MANAGED}\n" + "\n".join(stanzas) if stanzas else ""
