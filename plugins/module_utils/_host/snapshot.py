"""Lets code that only looks ask each question once. Code that changes a host or waits for it must ask again."""

from __future__ import annotations

import functools
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any, TypeVar, cast

Reader = TypeVar("Reader", bound=Callable[..., Any])
Item = TypeVar("Item")
_open: list[dict[object, Any]] = []


@contextmanager
def taken() -> Iterator[None]:
    _open.append({})
    try:
        yield
    finally:
        _open.pop()


def is_taken() -> bool:
    return bool(_open)


def confirmed(read: Callable[[], Mapping[str, Item]]) -> dict[str, Item]:
    """What either of two readings has, for a list that has no end mark. Code that only looks reads once."""
    first = dict(read())
    return first if is_taken() else {**first, **read()}


def once(reader: Reader) -> Reader:
    """Within a snapshot, the reader gives its first answer again."""

    @functools.wraps(reader)
    def read(*arguments: object) -> Any:
        answers, question = _open[-1] if _open else {}, (reader, arguments)
        if question not in answers:
            answers[question] = reader(*arguments)
        return answers[question]

    return cast("Reader", read)
