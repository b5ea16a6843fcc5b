"""Writes new values in the way that a file is indented."""

from __future__ import annotations

import json
import re
from dataclasses import dataclass
from typing import Any

from .tree import Node

BREAK = r"\r\n|\r(?!\n)|\n"
# JSON leaves these as they are, but YAML refuses them or reads them as line breaks.
NEEDS_ESCAPE = re.compile(r"[\x7f-\x9f\u2028\u2029\ufeff\ufffe\uffff]")
LOOKS_TYPED = ("y", "n", "yes", "no", "true", "false", "on", "off", "null")


def inline(value: Any, flow: bool = False, quote: str = "") -> str:
    """On one line. Within braces it is JSON, so that a JSON file stays one."""
    if isinstance(value, str) and re.fullmatch(r"[A-Za-z/][\w./:-]*(?<!:)", value, re.ASCII):
        if quote:
            return f"{quote}{value}{quote}"
        if not flow and value.lower() not in LOOKS_TYPED:
            return value
    return NEEDS_ESCAPE.sub(lambda found: f"\\u{ord(found[0]):04x}", json.dumps(value, ensure_ascii=False, default=str))


def is_block(value: Any) -> bool:
    return isinstance(value, (dict, list)) and bool(value)


def line_start(text: str, index: int) -> int:
    start = text.rfind("\n", 0, index) + 1
    return max(start, text.rfind("\r", start, index) + 1)


def line_end(text: str, index: int) -> int:
    found = re.compile(r"[\r\n]").search(text, index)
    return found.start() if found else len(text)


def dash_of(text: str, item: Node) -> int:
    """Where the dash of a list's item is."""
    end = item.start
    while not (found := re.match(r" *([-:][ \t]+)*-(?=\s|$)", text[line_start(text, end) : end])):
        end = line_start(text, end) - 1
    return line_start(text, end) + found.end() - 1


def column_of(text: str, index: int) -> int:
    return index - line_start(text, index)


@dataclass(frozen=True)
class Layout:
    newline: str
    # From a key to the keys under it, from a key to the dashes under it, and from a dash to its item.
    step: int
    dash: int
    gap: int

    @staticmethod
    def of(text: str, root: Node) -> Layout:
        pairs = [
            (key, value.children[0], value.kind)
            for node in root.walk()
            if node.kind == "mapping"
            for key, value in zip(node.children[::2], node.children[1::2])
            if value.is_block
        ]
        step = next((first.column - key.column for key, first, kind in pairs if kind == "mapping"), 2)
        line_break = re.search(BREAK, text)
        newline = line_break[0] if line_break else "\n"
        for key, first, kind in pairs:
            if kind == "sequence":
                dash = column_of(text, dash_of(text, first))
                return Layout(newline, step, dash - key.column, max(2, first.column - dash))
        return Layout(newline, step, step, 2)

    def lines(self, value: Any, column: int) -> str:
        """A mapping or a list whose keys or dashes stand in this column, each line led by a line break."""
        lead = self.newline + " " * column
        if isinstance(value, dict):
            return "".join(f"{lead}{inline(key)}:{self.after_key(item, column)}" for key, item in value.items())
        dash = lead + "-".ljust(self.gap)
        return "".join(
            dash + (self.lines(item, column + self.gap).lstrip() if is_block(item) else inline(item)) for item in value
        )

    def after_key(self, value: Any, column: int) -> str:
        if not is_block(value):
            return f" {inline(value)}"
        return self.lines(value, column + (self.step if isinstance(value, dict) else self.dash))
