"""Lists and tables as text."""

from __future__ import annotations

import re
from collections.abc import Iterable, Sequence


def as_list(value: object) -> list[object]:
    """A survey or `-e` brings a list as text."""
    if isinstance(value, str):
        return [item for part in re.split(r"[,\n]", value) if (item := part.strip(" \t\r[]'\"\ufeff"))]
    return list(value) if isinstance(value, Sequence) else [] if value is None else [value]


def some(names: Iterable[str], most: int = 5) -> str:
    listed = list(names)
    return ", ".join(listed[:most]) + (f" and {len(listed) - most:,} more" if len(listed) > most else "")


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def rest(count: int, noun: str) -> list[str]:
    """The last line of a list that is cut by `count` items."""
    return [f"and {counted(count, f'more {noun}')}"] if count > 0 else []


def one_line(text: str) -> str:
    """Without control characters, which a terminal would act on."""
    return "".join(char if char.isprintable() else " " for char in text)


def columns(rows: Sequence[Sequence[str]]) -> list[str]:
    cells = [[one_line(value or "-") for value in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*cells)]
    return ["  ".join(map(str.ljust, row, widths)).rstrip() for row in cells]
