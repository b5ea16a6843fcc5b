"""Where each value of a YAML text stands."""

from __future__ import annotations

import functools
import math
import re
import sys
import warnings
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

from .._host.errors import Refusal

try:
    from ruamel.yaml import YAML, events
    from ruamel.yaml.constructor import ConstructorError, SafeConstructor
    from ruamel.yaml.error import MarkedYAMLError, YAMLError
    from ruamel.yaml.reader import Reader, ReaderError
    from ruamel.yaml.resolver import VersionedResolver

    HAS_RUAMEL = True
except ImportError:
    HAS_RUAMEL = False

MAX_CHARACTERS = 1 << 20
MAX_DEPTH = 40
# With every alias written out.
MAX_VALUES = 100_000
# A long text counts as several values, or aliases could repeat it without bound.
CHARACTERS_PER_VALUE = 64
MERGE = "<<"
COLON = re.compile(r"(?:\s|#[^\r\n]*(?![^\r\n]))*:")
# The first group is the indentation of a line, in which YAML allows no tab.
TAB = re.compile(r"((?<![^\r\n])[ \t]+(?=[^ \t\r\n]))|\t")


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
    # Of a text that is written as a block: `|`, `>-` and the like.
    block_header: str = ""
    # A mapping's are its keys and values by turns.
    children: list[Node] = field(default_factory=list)
    # For an alias, the node that it repeats.
    target: Node | None = None
    size: int = 1
    height: int = 0

    @property
    def is_block(self) -> bool:
        return self.kind in ("mapping", "sequence") and not self.flow

    @property
    def is_merge(self) -> bool:
        return self.text == MERGE and not self.quote and not self.block_header

    @property
    def is_bare_pair(self) -> bool:
        """A mapping with no braces, as in `[a: 1]`."""
        return self.flow and self.kind == "mapping" and bool(self.children) and self.children[0].start == self.start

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


@functools.cache
def _kubernetes_constructor() -> Any:
    """Only what JSON can hold. Dates, `=` and `22:22` are text, as they are for kubectl."""

    def scalar(self: Any, node: Any) -> Any:
        kind = node.tag.rpartition(":")[2]
        if kind in ("timestamp", "value") or (kind in ("int", "float") and ":" in node.value):
            return node.value
        if kind in ("int", "float") and math.isfinite(number := getattr(self, f"construct_yaml_{kind}")(node)):
            return number
        raise ConstructorError(problem=f"Kubernetes takes no such {kind} value", problem_mark=node.start_mark)

    constructor: Any = type("KubernetesConstructor", (SafeConstructor,), {})
    for kind in ("timestamp", "value", "int", "float", "binary", "set", "omap", "pairs"):
        constructor.add_constructor(f"tag:yaml.org,2002:{kind}", scalar)
    return constructor


@functools.cache
def _tab_reader() -> Any:
    """ruamel.yaml takes no tab as white space. It is shown a space there, and values are cut from the real text."""

    def stream(self: Any, text: str | None) -> None:
        self.real_text = text
        Reader.stream.fset(self, text and TAB.sub(lambda found: found[1] or " ", text))  # type: ignore[attr-defined]

    def prefix(self: Any, length: int = 1) -> str:
        return str(self.real_text[self.index : self.index + length])

    return type("TabReader", (Reader,), {"stream": property(lambda self: self.real_text, stream), "prefix": prefix})


@functools.cache
def _yaml_1_1_resolver(letters_are_booleans: bool) -> Any:
    """As pcluster and kubectl read it: `yes` is true, and 0644 is octal. `YAML.version` would not outlast a `---`."""

    def resolve(self: Any, kind: Any, value: Any, implicit: Any) -> Any:
        is_text = not letters_are_booleans and value in ("y", "Y", "n", "N")
        return VersionedResolver.resolve(self, kind, value, (False, False) if is_text else implicit)

    return type("Yaml11Resolver", (VersionedResolver,), {"processing_version": (1, 1), "resolve": resolve})


def _reader(kubernetes: bool = False) -> Any:
    if not HAS_RUAMEL:
        raise Refusal(f"Reading YAML needs ruamel.yaml. Install it: {sys.executable} -m pip install ruamel.yaml")
    reader = YAML(typ="safe", pure=True)
    reader.Reader, reader.Resolver = _tab_reader(), _yaml_1_1_resolver(letters_are_booleans=kubernetes)
    if kubernetes:
        reader.Constructor = _kubernetes_constructor()
    return reader


def after_colon(text: str, key: Node) -> int | None:
    """None if the key has no colon, as in `{a, b}`."""
    found = COLON.match(text, key.end)
    return found.end() if found else None


def _place_scalar(text: str, node: Node, style: str | None, parent: Node) -> None:
    """Corrects the parser's marks, which reach into the white space and the tokens that follow."""
    written = text[node.start : node.end]
    node.end = node.start + len(written.rstrip(" \t\r\n"))
    if style in ("|", ">"):
        node.block_header = re.findall(r"[|>][-+1-9]*", written)[0]
        if "+" in node.block_header:
            node.end = node.start + len(written.removesuffix("\n").removesuffix("\r"))
        elif blank_end := re.search(r"(?<![ \t\n])[ \t\n]*[ \t](?=\n*\Z)", node.text):
            # Lines of white space at its end are part of the value.
            lines = re.split(r"(?=\r)|(?<!\r)(?=\n)", text[node.end : node.start + len(written)])
            node.end += len("".join(lines[: blank_end[0].count("\n") + 1]))
    elif not written and parent.kind == "mapping" and len(parent.children) % 2 == 0:
        key = parent.children[-2]
        end = after_colon(text, key) or key.end
        # In `{a: }` the space must stay with the colon.
        node.start = node.end = end + (parent.flow and text.startswith(" ", end))
        node.line = key.line


def _build(text: str, source: str, first_line: int, kubernetes: bool) -> Node:
    top = Node("sequence", 0, 0, 1, 0)
    unfinished = [top]
    anchors: dict[str, Node] = {}
    for event in _reader().parse(text):
        mark, end = event.start_mark, event.end_mark.index
        where = f"{source}, line {mark.line + first_line}"
        if isinstance(event, events.CollectionEndEvent):
            node = unfinished.pop()
            node.end = end if node.flow and not node.is_bare_pair else node.children[-1].end
        elif isinstance(event, events.NodeEvent):
            node = Node("scalar", mark.index, end, mark.line + first_line, mark.column)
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
                _place_scalar(text, node, event.style, unfinished[-1])
                node.size += len(node.text) // CHARACTERS_PER_VALUE
                if node.is_merge and not kubernetes:
                    raise Refusal(
                        f"{where}: merge keys (<<) are not read. Write the settings out, or use a plain alias."
                    )
            if len(unfinished) + node.height > MAX_DEPTH:
                raise Refusal(f"{where}: nested deeper than the limit of {MAX_DEPTH} levels.")
            if isinstance(event, events.CollectionStartEvent):
                if unfinished[-1].kind == "mapping" and len(unfinished[-1].children) % 2:
                    raise Refusal(f"{where}: a key must be plain text. A value that starts with {{{{ needs quotes.")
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


def typed_key(written: str) -> Any:
    """A key that is no text in the data, such as 80 or `on`."""
    reader = _reader()
    reader.Resolver = _yaml_1_1_resolver(letters_are_booleans=True)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        return reader.load(written)


def without_tabs(text: str, root: Node) -> str:
    """With a space for each tab that is only white space."""
    parts, done = [], 0
    for node in (node for node in root.walk() if node.kind == "scalar"):
        start = node.start
        if node.block_header:
            start += len(re.split(r"[\r\n]", text[node.start : node.end], maxsplit=1)[0])
        parts += [text[done:start].replace("\t", " "), text[start : node.end]]
        done = node.end
    return "".join(parts) + text[done:].replace("\t", " ")


def refuse_too_large(text: str, source: str) -> None:
    if len(text) > MAX_CHARACTERS:
        raise Refusal(f"{source} is larger than the limit of {MAX_CHARACTERS >> 20} MiB.")


def _hint(text: str, line: int, first_line: int) -> str:
    """Names a character that cannot be seen. The parser may notice it only on the next line."""
    lines = re.split(r"\r\n|\r|\n", text)
    for at in (line, max(line - 1, 0)):
        if "\N{NO-BREAK SPACE}" in lines[min(at, len(lines) - 1)]:
            return f" Line {at + first_line} has a no-break space, as text that is copied from a web page may."
    return " Indent with spaces, not tabs." if re.match(r" *\t", lines[min(line, len(lines) - 1)]) else ""


def parse(text: str, source: str, first_line: int = 1, kubernetes: bool = False) -> tuple[Node, Any]:
    """The tree and the data. Kubernetes' dialect has merge keys, and only JSON's types."""
    refuse_too_large(text, source)
    reader = _reader(kubernetes)
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            return _build(text, source, first_line, kubernetes), unshared(reader.load(text))
    except MarkedYAMLError as error:
        marks = [mark for mark in (error.context_mark, error.problem_mark) if mark]
        # A missing colon or quote is noticed later than it is missed.
        mark = marks[0] if "while scanning" in (error.context or "") else marks[-1]
        # The message about a duplicate key goes on to quote both values.
        problem = str(error.problem).partition(" with value ")[0][:200]
        hint = _hint(text, mark.line, first_line)
        raise Refusal(f"{source}, line {mark.line + first_line}, is not valid YAML: {problem}.{hint}") from error
    except ReaderError as error:
        line = first_line + text.count("\n", 0, error.position)
        raise Refusal(f"{source}, line {line}, is not valid YAML: it has a control character.") from error
    except (YAMLError, ValueError, TypeError, LookupError, OverflowError, AssertionError) as error:
        problem = str(error).partition("\n")[0][:200]
        raise Refusal(f"{source}, from line {first_line}, is not valid YAML: {problem}.") from error
