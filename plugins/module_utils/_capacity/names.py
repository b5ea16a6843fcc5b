"""Tells when two names of reservations are the same to a person."""

from __future__ import annotations

import re
import unicodedata


def plain(name: str) -> str:
    """In lower case, without invisible characters, and with one hyphen for each run of spaces, dashes and `_`."""
    folded = unicodedata.normalize("NFKC", name).casefold()
    visible = [char for char in folded if unicodedata.category(char) != "Cf"]
    hyphenated = "".join("-" if unicodedata.category(char) == "Pd" else char for char in visible)
    return re.sub(r"[\s_-]+", "-", hyphenated).strip("-") or name


def look_alike(name: str, other: str | None) -> bool:
    """Whether they differ, but not to a person. `llm 2` is like `llm2`, and `1-12` is not like `11-2`."""
    if other is None or other == name:
        return False
    first, second = (re.sub(r"(?<!\d)-|-(?!\d)", "", plain(text)) for text in (name, other))
    return first == second
