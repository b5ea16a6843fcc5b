"""Files of KEY=value lines, read as systemd's EnvironmentFile= reads them."""

from __future__ import annotations

import re

from .files import newline_of

_QUOTED = r"""(?:"(?:\\.|[^"\\])*"|'[^']*')"""
_LINE = re.compile(
    rf"""(?:^|(?<=\r))[ \t]*(?:[#;][^\r\n]*|(?P<key>\w+)[ \t]*=[ \t]*
    (?P<quoted>(?:{_QUOTED}[ \t]*)*)(?P<bare>(?:\\\r?\n|\\.|[^\\\r\n])*))""",
    re.MULTILINE | re.DOTALL | re.VERBOSE,
)


def _unescape(text: str, escapable: str) -> str:
    return re.sub(rf"\\(?:\r?\n|({escapable}))", lambda found: found[1] or "", text)


def _value(line: re.Match[str]) -> str:
    pieces = re.findall(_QUOTED, line["quoted"], re.DOTALL)
    quoted = (piece[1:-1] if piece[0] == "'" else _unescape(piece[1:-1], r'["\\`$]') for piece in pieces)
    return "".join(quoted) + _unescape(line["bare"].rstrip(" \t"), ".")


def parse(text: str) -> dict[str, str]:
    return {line["key"]: _value(line) for line in _LINE.finditer(text) if line["key"]}


def assign(text: str, key: str, value: str) -> str:
    """Set one variable where it is last set, and leave every other character alone."""
    if parse(text).get(key) == value:
        return text
    escaped = re.sub(r'["\\`$]', r"\\\g<0>", value)
    assignment = f'{key}="{escaped}"'
    lines = [line for line in _LINE.finditer(text) if line["key"] == key]
    if lines:
        return text[: lines[-1].start("key")] + assignment + text[lines[-1].end() :]
    newline = newline_of(text)
    return text + (newline if text and not text.endswith("\n") else "") + assignment + newline
