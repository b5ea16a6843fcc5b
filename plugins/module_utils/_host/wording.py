"""Lists and tables in messages."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence


def some(names: Iterable[str], most: int = 5) -> str:
    listed = list(names)
    return ", ".join(listed[:most]) + (f" and {len(listed) - most:,} more" if len(listed) > most else "")


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


def rest(count: int, noun: str) -> list[str]:
    """The last line of a list that leaves out so many."""
    return [f"and {counted(count, f'more {noun}')}"] * (count > 0)


def by_message(messages: Mapping[str, str]) -> list[str]:
    """Each message once, after the names that have it."""
    names: dict[str, list[str]] = {}
    for name, message in messages.items():
        names.setdefault(message, []).append(name)
    return [f"{some(each)}: {message}" for message, each in names.items()]


def one_line(text: str) -> str:
    """Without what a terminal would obey."""
    return "".join(char if char.isprintable() else " " for char in text)


def columns(rows: Sequence[Sequence[str]]) -> list[str]:
    cells = [[one_line(value or "-") for value in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*cells)]
    return ["  ".join(map(str.ljust, row, widths)).rstrip() for row in cells]
