"""Where each value of a YAML text stands."""

from __future__ import annotations

import sys
import warnings
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

from .._host.errors import Refusal

try:
    from ruamel.yaml import YAML, events
    from ruamel.yaml.error import MarkedYAMLError, YAMLError

    HAS_RUAMEL = True
except ImportError:
    HAS_RUAMEL = False

MAX_CHARACTERS = 1 << 20
MAX_DEPTH = 40
# With every alias written out.
MAX_VALUES = 100_000


@dataclass(eq=False)
class Node:
    kind: str
    start: int
    # The end of its last character that is no comment and no white space.
    end: int
    line: int
    column: int
    flow: bool = False
    text: str = ""
    quote: str = ""
    # A mapping's are its keys and values by turns.
    children: list[Node] = field(default_factory=list)
    # For an alias, the node that it repeats.
    target: Node | None = None
    size: int = 1
    height: int = 0

    @property
    def is_block(self) -> bool:
        return self.kind in ("mapping", "sequence") and not self.flow

    def walk(self) -> Iterator[Node]:
        yield self
        for child in self.children:
            yield from child.walk()

    def index_of(self, step: str | int) -> int | None:
        """Where among its children the value of this key or position is."""
        if isinstance(step, int):
            return step if self.kind == "sequence" and step < len(self.children) else None
        keys = [(key.target or key).text for key in self.children[::2]] if self.kind == "mapping" else []
        return keys.index(step) * 2 + 1 if step in keys else None


def _reader() -> Any:
    if not HAS_RUAMEL:
        raise Refusal(f"Reading YAML needs ruamel.yaml. Install it: {sys.executable} -m pip install ruamel.yaml")
    reader = YAML(typ="safe", pure=True)
    # As PyYAML reads it: `yes` is true.
    reader.version = (1, 1)
    return reader


def _build(text: str, source: str) -> Node:
    top = Node("sequence", 0, 0, 1, 0)
    unfinished = [top]
    anchors: dict[str, Node] = {}
    for event in _reader().parse(text):
        mark, end = event.start_mark, event.end_mark.index
        where = f"{source}, line {mark.line + 1}"
        if isinstance(event, events.CollectionEndEvent):
            node = unfinished.pop()
            node.end = end if node.flow else node.children[-1].end
        elif isinstance(event, events.NodeEvent):
            node = Node("scalar", mark.index, end, mark.line + 1, mark.column)
            if top.children and len(unfinished) == 1:
                raise Refusal(f"{where}: a second YAML document starts here, and there must be one.")
            unfinished[-1].children.append(node)
            if isinstance(event, events.AliasEvent):
                node.kind, node.target = "alias", anchors.get(event.anchor)
                if not node.target or node.target in unfinished:
                    raise Refusal(f"{where}: *{event.anchor} names no value that ends above it.")
                node.size, node.height = node.target.size, node.target.height
            elif event.anchor:
                anchors[event.anchor] = node
            if isinstance(event, events.ScalarEvent):
                node.text, node.quote = event.value, event.style if event.style in ("'", '"') else ""
                node.end = node.start + len(text[node.start : end].rstrip())
                if event.value == "<<" and not event.style:
                    raise Refusal(
                        f"{where}: merge keys (<<) are not read. Write the settings out, or use a plain alias."
                    )
            if len(unfinished) + node.height > MAX_DEPTH:
                raise Refusal(f"{where}: nested deeper than the limit of {MAX_DEPTH} levels.")
            if isinstance(event, events.CollectionStartEvent):
                node.kind = "mapping" if isinstance(event, events.MappingStartEvent) else "sequence"
                node.flow = bool(event.flow_style)
                unfinished.append(node)
                continue
        else:
            continue
        parent = unfinished[-1]
        parent.size, parent.height = parent.size + node.size, max(parent.height, node.height + 1)
        if parent.size > MAX_VALUES:
            raise Refusal(f"{where}: with its aliases written out, it has more than the limit of {MAX_VALUES} values.")
    if not top.children:
        raise Refusal(f"{source} is empty.")
    return top.children[0]


def unshared(value: Any) -> Any:
    """A copy in which no two places are the same object, as they are behind an alias."""
    if isinstance(value, dict):
        return {key: unshared(item) for key, item in value.items()}
    return [unshared(item) for item in value] if isinstance(value, list) else value


def parse(text: str, source: str) -> tuple[Node, Any]:
    """The tree and the data."""
    if len(text) > MAX_CHARACTERS:
        raise Refusal(f"{source} is larger than the limit of {MAX_CHARACTERS >> 20} MiB.")
    reader = _reader()
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            return _build(text, source), unshared(reader.load(text))
    except MarkedYAMLError as error:
        marks = [mark for mark in (error.context_mark, error.problem_mark) if mark]
        # A missing colon or quote is noticed later than it is missed.
        mark = marks[0] if "while scanning" in (error.context or "") else marks[-1]
        raise Refusal(f"{source}, line {mark.line + 1}, is not valid YAML: {str(error.problem)[:200]}.") from error
    except (YAMLError, ValueError, TypeError) as error:
        raise Refusal(f"{source} is not valid YAML: {str(error).splitlines()[0]}.") from error
