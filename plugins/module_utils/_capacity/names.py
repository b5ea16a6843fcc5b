"""Tells whether two names of reservations look the same."""

from __future__ import annotations

import re
import unicodedata


def normalized(name: str) -> str:
    """In lower case, without invisible characters, and with one hyphen for each run of spaces, dashes and `_`."""
    folded = unicodedata.normalize("NFKC", name).casefold()
    visible = [char for char in folded if unicodedata.category(char) != "Cf"]
    hyphenated = "".join("-" if unicodedata.category(char) == "Pd" else char for char in visible)
    return re.sub(r"[\s_-]+", "-", hyphenated).strip("-") or name


def look_alike(name: str, other: str | None) -> bool:
    """Whether they differ, and yet look the same. `llm 2` is like `llm2`, and `1-12` is not like `11-2`."""
    if other is None or other == name:
        return False
    first, second = (re.sub(r"(?<!\d)-|-(?!\d)", "", normalized(text)) for text in (name, other))
    return first == second
