"""Reads and writes daemon.json, keeping its other keys and its layout."""

from __future__ import annotations

import json
import re
from typing import Any

from .._host.errors import Refusal
from .._host.files import newline_of

Config = dict[str, Any]
MAX_DEPTH = 32
MANAGED_KEYS = ("default-runtime", "runtimes")
# A string or a number. Python writes Infinity for a number that is too large for it.
LITERAL = re.compile(r'"(?:[^"\\]|\\.)*"|-?(?:[0-9][-+.0-9eE]*|Infinity)')


def _without_duplicates(pairs: list[tuple[str, Any]]) -> Config:
    found: Config = {}
    for key, value in pairs:
        if key in found:
            raise ValueError(f"the key {key!r} stands twice, and one of them would be lost")
        found[key] = value
    return found


def _no_constant(name: str) -> None:
    raise ValueError(f"{name} is not JSON")


def _too_deep(text: str) -> bool:
    depth = 0
    for token in re.finditer(r'"(?:[^"\\]|\\.)*"?|[][{}]', text):
        depth += (token[0] in "[{") - (token[0] in "]}")
        if depth > MAX_DEPTH:
            return True
    return False


def parse(text: str | None, path: str) -> Config:
    if not text or not text.strip():
        return {}
    try:
        if _too_deep(text):
            raise ValueError(f"it is nested deeper than the limit of {MAX_DEPTH}")
        config = json.loads(text, object_pairs_hook=_without_duplicates, parse_constant=_no_constant)
        if not isinstance(config, dict):
            raise ValueError("it must hold one JSON object")
        runtimes = config.get("runtimes") or {}
        if not isinstance(runtimes, dict) or not all(isinstance(entry, dict) for entry in runtimes.values()):
            raise ValueError('"runtimes" must map each name to an object')
    except ValueError as error:
        hint = " Docker allows no comments there." if re.search(r"(?m)(^|\s)(//|#|/\*)", text) else ""
        raise Refusal(f"{path} cannot be read, and is left as it is: {error}.{hint}") from error
    return config


def _respelled(text: str, former: str) -> str:
    """JSON has several spellings of one string or number, such as a letter and its escape. The file keeps its own."""
    spellings: dict[str, list[str]] = {}
    for literal in reversed(LITERAL.findall(former)):
        spellings.setdefault(json.dumps(json.loads(literal)), []).append(literal)
    return LITERAL.sub(lambda found: (spellings.get(found[0]) or [found[0]]).pop(), text)


def render(config: Config, former: str | None) -> str:
    indent = re.search(r'(?m)^([ \t]+)"', former or "")
    text = _respelled(json.dumps(config, indent=indent[1] if indent else 2), former or "") + "\n"
    return text.replace("\n", newline_of(former or ""))


def managed_part(config: Config) -> str:
    """For diffs: other keys may hold secrets, such as a log token or a proxy's password."""
    return json.dumps({key: config[key] for key in MANAGED_KEYS if key in config}, indent=2) + "\n"
