"""The syntax that slurm.conf and gres.conf share."""

from __future__ import annotations

import os
import re
from collections.abc import Callable, Collection, Iterator

from .._host import files
from .._host.errors import Refusal
from .._host.host import Host

# A file's text by the name that an Include line gives it; empty if there is none.
Reader = Callable[[str], str]
MAX_FILES = 64
BOM = "\ufeff"


def decode(data: bytes) -> str:
    """Slurm reads bytes, so a comment may be in any encoding. `encode` gives the same bytes back."""
    return data.decode(errors="surrogateescape")


def encode(text: str) -> bytes:
    return text.encode(errors="surrogateescape")


def read(host: Host, path: str) -> str:
    """Empty if there is no such file."""
    return decode(host.read_bytes(path) or b"")


def printable(text: str) -> str:
    return encode(text).decode(errors="replace")


def path_of(name: str, main: str) -> str:
    """`main` is the path of slurm.conf, whatever that file is called."""
    return main if name == "slurm.conf" else os.path.join(os.path.dirname(main), name)


def _settings_in(line: str) -> Iterator[re.Match[str]]:
    bare = re.sub(r"\\[ \t]*\r?\n", "", re.sub(r"#.*", "", line))
    return re.finditer(r'(?<!\w)(\w+)\s*=\s*("[^"]*"|\S+)', bare)


def as_written(line: str) -> dict[str, str]:
    """Each Key=value of a line as it is written, by lower-case key."""
    return {found[1].lower(): found[0] for found in _settings_in(line)}


def lines(text: str) -> Iterator[tuple[str, dict[str, str]]]:
    """Each line as it is written, with any continuation, and its settings by lower-case key."""
    if lone := re.search(r"([^\r\n]{0,60})\r[^\s]", text):
        raise Refusal(f"A Slurm config has a lone CR after {lone[1]!r}, where Slurm sees no new line. Save it with LF.")
    for line in re.findall(r"(?:#[^\n]*|\\[ \t]*\r?\n|[^\n])+\n?|\n", text):
        yield line, {found[1].lower(): found[2].strip('"') for found in _settings_in(line)}


def records(text: str, key: str) -> list[dict[str, str]]:
    """The settings of the lines that start with this key."""
    return [settings for _text, settings in lines(text) if next(iter(settings), None) == key]


def fingerprint(text: str) -> str:
    """A digest that comments, spacing, the order of lines and the case of keys do not change."""
    stated = sorted(str(sorted(settings.items())) for _text, settings in lines(text) if settings)
    return str(files.digest(encode("\n".join([*stated, *includes(text)]))))


def without_secrets(text: str) -> str:
    """For a diff. Passwords and tokens are hidden in comments too."""
    hidden = re.sub(r'(?i)((?:pass(?:word|wd)?|token|secret|_key)\s*=[ \t]*)("[^"\n]*"|\S+)', r"\1********", text)
    return printable(re.sub(r"(?<=://)[^\s/@]+@", "********@", hidden))


def includes(text: str) -> list[str]:
    return re.findall(r"(?mi)^[ \t]*include[ \t]+([^\s#]+)", text)


def _walk(name: str, read: Reader, without: Collection[str]) -> tuple[list[str], str]:
    seen: list[str] = []
    cluster = next((settings["clustername"] for settings in records(read("slurm.conf"), "clustername")), "")

    def expanded(file: str) -> Iterator[str]:
        nonlocal cluster
        if file in seen or os.path.basename(file) in without:
            return
        seen.append(file)
        if len(seen) > MAX_FILES:
            raise Refusal(f"{name} includes more than the limit of {MAX_FILES} files.")
        for line, settings in lines(read(file)):
            cluster = settings.get("clustername", cluster)
            if named := includes(line):
                yield from expanded(os.path.join(os.path.dirname(file), named[0].replace("%c", cluster.lower())))
            else:
                yield line if line.endswith("\n") else f"{line}\n"

    return seen, "".join(expanded(name))


def flatten(name: str, read: Reader, without: Collection[str] = ()) -> str:
    """A file with the lines of those that it includes in their place."""
    return _walk(name, read, without)[1]


def files_under(name: str, read: Reader) -> list[str]:
    return _walk(name, read, ())[0]


def reaches(name: str, included: str, read: Reader) -> bool:
    return included in map(os.path.basename, files_under(name, read))


def including(text: str, name: str) -> str:
    """At the top, where no NodeName=DEFAULT meant for other hardware applies."""
    return f"Include {name}{files.newline_of(text)}{text}"


def indented(shown: Collection[str]) -> str:
    return "".join(f"\n    {line}" for line in shown)
