"""Slurm's lists of hosts, such as gpu[001-004,010]."""

from __future__ import annotations

import itertools
import re
from collections.abc import Iterable

from .._host.errors import Refusal

MAX_NAMES = 65536
_ITEM = r"(?:[\w./-]|\[[0-9,-]+\])+"


def _numbers(ranges: str) -> list[str]:
    numbers: list[str] = []
    for piece in ranges.split(","):
        span = re.fullmatch(r"([0-9]{1,18})(?:-([0-9]{1,18}))?", piece)
        if not span or int(span[1]) > int(span[2] or span[1]):
            raise Refusal(f"[{ranges[:80]}] is not a range of numbers such as [1-4,7].")
        first, last = int(span[1]), int(span[2] or span[1])
        _check_size(len(numbers) + last - first + 1)
        numbers += (str(number).zfill(len(span[1])) for number in range(first, last + 1))
    return numbers


def _check_size(count: int) -> None:
    if count > MAX_NAMES:
        raise Refusal(f"The list names more than the limit of {MAX_NAMES} hosts.")


def items(text: str) -> list[str]:
    """Split at the commas that are outside brackets."""
    return re.findall(r"(?:\[[^]]*\]|[^,\s])+", text)


def expand(text: str) -> list[str]:
    """In order, each name once."""
    if rest := re.sub(rf"{_ITEM}|[,\s]", "", text, flags=re.ASCII):
        raise Refusal(f"{text[:80]!r} is not a list of hosts such as gpu[01-04],big1: {rest[0]!r} is out of place.")
    names: list[str] = []
    for item in re.findall(_ITEM, text):
        choices, count = [], 1
        for at, piece in enumerate(re.split(r"[][]", item)):
            choices.append(_numbers(piece) if at % 2 else [piece])
            count *= len(choices[-1])
            _check_size(len(names) + count)
        names += map("".join, itertools.product(*choices))
    return list(dict.fromkeys(names))


def fold(names: Iterable[str]) -> str:
    runs: dict[str, list[list[str]]] = {}
    split = [(name, re.fullmatch(r"(.*?)([0-9]{1,18})", name)) for name in set(names)]
    numbered = [(found[1], found[2]) for _name, found in split if found]
    for prefix, digits in sorted(numbered, key=lambda pair: (pair[0], len(pair[1]), pair[1])):
        spans = runs.setdefault(prefix, [])
        # A range is as wide as its first number is written.
        if spans and digits == str(int(spans[-1][-1]) + 1).zfill(len(spans[-1][0])):
            spans[-1][1:] = [digits]
        else:
            spans.append([digits])
    plain = [name for name, found in split if not found]
    for prefix, spans in runs.items():
        alone = len(spans) == 1 and len(spans[0]) == 1
        plain.append(prefix + (spans[0][0] if alone else f"[{','.join('-'.join(span) for span in spans)}]"))
    return ",".join(sorted(plain))
