"""Edits a user's YAML by replacing only the characters that must change.

After an edit the text is read again, and must give the old data with just the changes that were asked for.
"""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from typing import Any, Union

from .._host.errors import Refusal
from . import splices, tree
from .splices import REMOVED
from .tree import Node

Path = tuple[Union[str, int], ...]
# The new value at a path, or REMOVED.
Change = tuple[Path, Any]


def value_at(value: Any, path: Path) -> Any:
    """None for what is not there."""
    for step in path:
        if isinstance(step, int):
            value = value[step] if isinstance(value, list) and step < len(value) else None
        else:
            value = value.get(step) if isinstance(value, dict) else None
    return value


def _remove(holder: Any, path: Path) -> None:
    """A mapping or a list that this leaves empty goes too."""
    step = path[0]
    if isinstance(holder, dict):
        found = step in holder
    else:
        found = isinstance(holder, list) and isinstance(step, int) and step < len(holder)
    if not found:
        return
    if path[1:]:
        inner = holder[step]
        was_empty = not inner
        _remove(inner, path[1:])
        if was_empty or (inner and not (isinstance(inner, list) and all(item is REMOVED for item in inner))):
            return
    if isinstance(holder, dict):
        del holder[step]
    else:
        holder[step] = REMOVED


class Document:
    def __init__(self, text: str, source: str, first_line: int = 1, kubernetes: bool = False) -> None:
        self.text, self.source = text, source
        self._first_line, self._kubernetes = first_line, kubernetes
        self._root, self.data = tree.parse(text, source, first_line, kubernetes)

    @property
    def size(self) -> int:
        """How many values it has with its aliases written out."""
        return self._root.size

    @property
    def text_without_tabs(self) -> str:
        """For a reader that takes no tab as white space."""
        return tree.without_tabs(self.text, self._root)

    def get(self, *path: str | int) -> Any:
        return value_at(self.data, path)

    def line_of(self, path: Path) -> int:
        """The line of the path, or of as much of it as there is."""
        node, line = self._root, self._root.line
        for step in path:
            if (at := node.index_of(step)) is None:
                break
            line = node.children[at - (node.kind == "mapping")].line
            node = node.children[at]
        return line

    def refusal(self, path: Path, problem: str) -> Refusal:
        return Refusal(f"{self.source}, line {self.line_of(path)}: {problem}")

    def set(self, path: Path, value: Any, after: str | None = None) -> None:
        """Missing mappings are made. A new key goes after the key `after`, or last."""
        self.edit({path: value}, after=after)

    def append(self, path: Path, value: Any) -> None:
        items = self.get(*path) or []
        if not isinstance(items, list):
            raise self.refusal(path, f"{path[-1]} must be a list.")
        self.set(path, [*items, value])

    def remove(self, path: Path) -> None:
        """A mapping or a list that this would leave empty goes too."""
        self.edit({}, [path])

    def edit(self, values: Mapping[Path, Any], removals: Iterable[Path] = (), after: str | None = None) -> None:
        """Sets, then removes. Each call reads the whole text once more, so give it all changes at once.

        A position in a list is the one that the item had before the call.
        """
        changes = [(path, value) for path, value in values.items() if self.get(*path) != value]
        changes += [(path, REMOVED) for path in removals]
        result = self._attempt(changes, after)
        if result is None:
            raise self.refusal(
                self._at_fault(changes, after),
                "this cannot be edited without changing something else. Write it as plain, indented YAML.",
            )
        self.text, self._root, self.data = result

    def _wanted(self, changes: Sequence[Change]) -> Any:
        wanted = tree.unshared(self.data)
        for path, value in changes:
            if value is REMOVED:
                _remove(wanted, path)
                continue
            holder = wanted
            for depth, step in enumerate(path):
                is_item = isinstance(holder, list) and isinstance(step, int) and step < len(holder)
                if not (is_item or isinstance(holder, dict)):
                    raise self.refusal(path, f"{path[depth - 1] if depth else 'the file'} must hold keys and values.")
                if depth == len(path) - 1:
                    holder[step] = tree.unshared(value)
                elif value_at(holder, (step,)) is None:
                    holder[step] = {}
                holder = holder[step]
        return wanted

    def _attempt(self, changes: Sequence[Change], after: str | None) -> tuple[str, Node, Any] | None:
        """The new text with its tree and data, or None if it does not give the wanted data."""
        wanted = self._wanted(changes) if changes else self.data
        if wanted == self.data:
            return self.text, self._root, self.data
        text = splices.edited(self.text, self._root, self.data, wanted, after)
        tree.refuse_too_large(text, f"After the edit, {self.source}")
        try:
            root, data = tree.parse(text, self.source, self._first_line, self._kubernetes)
        except Refusal:
            return None
        return (text, root, data) if data == splices.without_removed(wanted) else None

    def _at_fault(self, changes: Sequence[Change], after: str | None) -> Path:
        """Finds by halving a change that cannot be made."""
        while len(changes) > 1:
            first, second = changes[: len(changes) // 2], changes[len(changes) // 2 :]
            changes = second if self._attempt(first, after) else first
        return changes[0][0]
