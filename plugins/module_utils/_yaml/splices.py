"""Finds, in one pass over a YAML text, the characters to replace so that it gives other data."""

from __future__ import annotations

import itertools
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from . import tree
from .layout import BREAK, Layout, column_of, dash_of, inline, is_block, line_end, line_start
from .tree import Node

# Stands for a list's item that is to go, so that the other items keep their positions.
REMOVED = object()
COMMENT_LINE = re.compile(rf"(?:{BREAK})[ \t]*#[^\r\n]*")
LINES_WITHOUT_DATA = re.compile(rf"(?:(?:{BREAK})[ \t]*(?:#[^\r\n]*)?(?![^\r\n]))*")


@dataclass(frozen=True)
class Splice:
    start: int
    end: int
    text: str


@dataclass(frozen=True)
class _Entry:
    """A key with its value, or a list's item with its dash."""

    start: int
    key: Node | None
    value: Node
    # The key or the position in the data.
    step: Any


def without_removed(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: without_removed(item) for key, item in value.items()}
    return [without_removed(item) for item in value if item is not REMOVED] if isinstance(value, list) else value


def edited(text: str, root: Node, former: Any, wanted: Any, after: str | None) -> str:
    """A new key goes after the key `after`, or last."""
    editor, parts, done = _Editor(text, Layout.of(text, root), after), [], 0
    editor.visit(None, _Entry(root.start, None, root, None), former, wanted)
    # Of two insertions at one place, the inner one was found first.
    for splice in sorted(editor.splices, key=lambda splice: (splice.start, splice.end)):
        parts += [text[done : splice.start], splice.text]
        done = max(done, splice.end)
    return "".join(parts) + text[done:]


def _same(one: Any, other: Any) -> bool:
    # NaN is not equal to itself.
    return one is other or bool(one == other)


class _Editor:
    """Visits the nodes in the order of the text, so it knows what became of an anchor before it meets an alias."""

    def __init__(self, text: str, layout: Layout, after: str | None) -> None:
        self.text, self.layout, self.after = text, layout, after
        self.splices: list[Splice] = []
        # The nodes that are gone, and the new values of those that were edited inside.
        self.changed: dict[Node, Any] = {}
        # The `|` or `>` text that the edited text ends in so far. It would take in the lines that follow it.
        self.open_block: Node | None = None

    def visit(self, parent: Node | None, entry: _Entry, former: Any, wanted: Any) -> None:
        node, same = entry.value, _same(former, wanted)
        if node.target:
            stays = _same(self.changed.get(node.target, former), wanted)
        elif node.kind == "scalar":
            stays = same
        else:
            stays = self._edit_inside(node, former, wanted)
        if not stays:
            self._replace(parent, entry, without_removed(wanted))
        elif not same:
            self.changed[node] = wanted
        if not (stays and node.is_block):
            self.open_block = node if stays and node.block_header else None

    def _drop(self, node: Node) -> None:
        self.changed.update(dict.fromkeys(node.walk(), REMOVED))

    def _entries(self, node: Node, former: Any) -> Iterator[_Entry]:
        if node.kind == "sequence":
            for at, item in enumerate(node.children):
                yield _Entry(item.start if node.flow else dash_of(self.text, item), None, item, at)
            return
        for key, value in zip(node.children[::2], node.children[1::2]):
            name = key.target or key
            is_text = key.is_merge or name.text in former
            step = name.text if is_text else tree.typed_key(self.text[name.start : name.end])
            before = "" if node.flow else self.text[line_start(self.text, key.start) : key.start]
            explicit = re.search(r"\?[ \t]+$", before)
            yield _Entry(key.start - (len(explicit[0]) if explicit else 0), key, value, step)

    def _edit_inside(self, node: Node, former: Any, wanted: Any) -> bool:
        """False if too little of it stays, so that it must be written anew."""
        if type(former) is not type(wanted) or not isinstance(former, (dict, list)):
            return _same(former, wanted)
        if node.is_bare_pair:
            return _same(former, wanted) and not self._refers_to_a_change(node)
        entries = list(self._entries(node, former))
        if isinstance(wanted, list):
            staying = {at for at, item in enumerate(wanted) if item is not REMOVED}
            added: Any = without_removed(wanted[len(former) :])
        else:
            staying = set(wanted)
            added = {key: without_removed(value) for key, value in wanted.items() if key not in former}
        written = {entry.step for entry in entries}
        merged = [key for key in former if key not in written] if isinstance(former, dict) else []
        # A merge key that brings nothing, since each of its keys is written too, stays only while nothing changes.
        merge_stays = not staying.isdisjoint(merged) or (
            tree.MERGE in written and _same(former, wanted) and not self._refers_to_a_change(node)
        )

        def stays(entry: _Entry) -> bool:
            if entry.key and entry.key.is_merge:
                return merge_stays
            return entry.step in staying

        kept = [entry for entry in entries if stays(entry)]
        if not kept:
            if added and not entries and node.kind == "mapping":
                self.splices.append(Splice(node.end - 1, node.end - 1, inline(added, flow=True)[1:-1]))
                return True
            return _same(former, wanted) and not entries
        leader = next((entry for entry in kept if entry.step == self.after), kept[-1])
        at = 0
        for staying_run, grouped in itertools.groupby(entries, stays):
            run = list(grouped)
            if not staying_run:
                self._remove(node, entries, at, at + len(run))
            for entry in run if staying_run else ():
                if entry.key and entry.key.is_merge:
                    self._visit_merge(node, entry, merged, former, wanted)
                else:
                    self.visit(node, entry, former[entry.step], wanted[entry.step])
                if added and entry is leader:
                    self._insert(node, kept[: kept.index(entry) + 1], added)
            at += len(run)
        return True

    def _refers_to_a_change(self, node: Node) -> bool:
        return any(each.target in self.changed for each in node.walk())

    def _visit_merge(self, mapping: Node, entry: _Entry, merged: Sequence[Any], former: Any, wanted: Any) -> None:
        """Writes out what a merge key brings, unless it still brings just what is wanted."""
        self.open_block = None
        # A merged value could show through where a key is removed.
        intact = wanted.keys() >= former.keys() and all(_same(former[key], wanted[key]) for key in merged)
        if intact and not self._refers_to_a_change(entry.value):
            return
        self._drop(entry.value)
        brought = {key: without_removed(wanted[key]) for key in merged if key in wanted}
        if mapping.flow:
            written = inline(brought, flow=True)[1:-1]
        else:
            written = self.layout.lines(brought, column_of(self.text, entry.start)).lstrip()
        self.splices.append(Splice(entry.start, entry.value.end, written))

    def _comments(self, start: int, end: int, *nodes: Node) -> str:
        """The lines in this span that hold only a comment, each led by its line break."""
        scalars = [(found.start, found.end) for node in nodes for found in node.walk() if found.kind == "scalar"]
        lines = COMMENT_LINE.finditer(self.text, start, end)
        return "".join(line[0] for line in lines if not any(a <= line.start() < b for a, b in scalars))

    def _replace(self, parent: Node | None, entry: _Entry, value: Any) -> None:
        self._drop(entry.value)
        self.splices.append(self._replacement(bool(parent and parent.flow), entry, value))

    def _replacement(self, flow: bool, entry: _Entry, value: Any) -> Splice:
        text, node, key = self.text, entry.value, entry.key
        empty = node.end == node.start
        colon = tree.after_colon(text, key) if key else None
        if flow or not (empty or node.is_block or node.block_header or is_block(value)):
            lead = ": " if key and colon is None else " " if empty and text[node.start - 1] != " " else ""
            return Splice(node.start, node.end, lead + inline(value, flow, node.quote))
        start, end = colon or node.start, line_end(text, node.end)
        # The comment at the end of the value's first line. A text that goes on in the next line could hold a # there.
        first_end = line_end(text, start)
        only_opens = (
            node.start > first_end or node.block_header or (node.is_block and node.children[0].start > first_end)
        )
        remark = re.search(r"[ \t]+#.*", text[start if only_opens else node.end : first_end])
        kept = (remark[0] if remark else "") + self._comments(start, end, node)
        if key:
            written = self.layout.after_key(value, column_of(text, entry.start))
            return Splice(start, end, kept + written if is_block(value) else written + kept)
        written = (
            self.layout.lines(value, column_of(text, start) + empty).lstrip() if is_block(value) else inline(value)
        )
        return Splice(start, end, (" " if empty else "") + written + kept)

    def _insert(self, container: Node, before: Sequence[_Entry], added: Any) -> None:
        text, last = self.text, before[-1]
        if container.flow:
            self.splices.append(Splice(last.value.end, last.value.end, f", {inline(added, flow=True)[1:-1]}"))
            return
        column, end = column_of(text, last.start), line_end(text, last.value.end)
        lines, block = self.layout.lines(added, column), self.open_block
        if block and line_end(text, block.end) == len(text):
            # The file ends in a `|` text with no line break. A line after it would add one to that text.
            if container.kind == "mapping":
                self.splices.append(Splice(last.start, last.start, lines.lstrip() + self.layout.newline + " " * column))
                return
            header = text.index(block.block_header, block.start)
            stripping = re.sub("[+-]", "", block.block_header) + "-"
            self.splices.append(Splice(header, header + len(block.block_header), stripping))
        self.splices.append(Splice(end, end, lines))
        self.open_block = None

    def _remove(self, container: Node, entries: Sequence[_Entry], first: int, stop: int) -> None:
        """Removes entries that follow each other. At least one other entry stays."""
        text, going = self.text, entries[first:stop]
        nodes = [node for entry in going for node in (entry.key, entry.value) if node]
        for node in nodes:
            self._drop(node)
        start, end = going[0].start, going[-1].value.end
        if container.flow:
            span = (entries[first - 1].value.end, end) if first else (start, entries[stop].start)
            self.splices.append(Splice(*span, ""))
            return
        end, head = line_end(text, end), line_start(text, start)
        comments = self._comments(start, end, *nodes)
        if text[head:start].strip():
            # It shares its line with the dash of a list's item, which must stay.
            following = entries[stop].start
            self.splices.append(Splice(start, end if comments or text[end:following].strip() else following, comments))
        elif not head:
            self.splices.append(Splice(0, end if comments else end + len(self.layout.newline), comments.lstrip("\r\n")))
        else:
            line_break = head - (2 if text[head - 2 : head] == "\r\n" else 1)
            if first and self.open_block:
                comments = self._after_block(self.open_block, comments, start - head)
                self._clear_below(self.open_block, end, start - head)
            self.splices.append(Splice(line_break, end, comments))

    def _after_block(self, block: Node, lines: str, column: int) -> str:
        """Comments and empty lines, changed so that they do not become part of the `|` text that now precedes them."""
        found = re.findall(rf"({BREAK})([ \t]*)([^\r\n]*)", lines)
        return "".join(
            line_break + (indent[:column] + comment if comment else "")
            for line_break, indent, comment in found
            if comment or "+" not in block.block_header
        )

    def _clear_below(self, block: Node, start: int, column: int) -> None:
        found = LINES_WITHOUT_DATA.match(self.text, start)
        end = found.end() if found else start
        lines = self._after_block(block, self.text[start:end], column)
        if end == len(self.text) and not lines.endswith(("\r", "\n")):
            lines += self.layout.newline
        # It sorts after whatever is inserted at `start`, even if it replaces nothing.
        self.splices.append(Splice(start, max(end, start + (start == len(self.text))), lines))
