"""Reads a file or a folder of manifests, and writes it again."""

from __future__ import annotations

import copy
import itertools
import os
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from .._host import files
from .._host.errors import FleetError, Refusal
from .._yaml import stream
from .._yaml.document import Document, Path, value_at
from .workloads import name_of

SUFFIXES = (".yaml", ".yml", ".json")
MAX_DOCUMENTS = 2000
MAX_VALUES = 500_000
SECRET = re.compile(r"""kind["']?\s*:\s*["']?Secret""")


@dataclass(frozen=True)
class Entry:
    """An object, or whatever stands where one should."""

    document: Document
    # As it was read, for line numbers that match the user's file.
    original: Document
    path: Path

    @property
    def data(self) -> Any:
        return self.document.get(*self.path)

    @property
    def is_object(self) -> bool:
        return all(isinstance(value_at(self.data, (key,)), str) for key in ("apiVersion", "kind"))

    @property
    def name(self) -> str:
        return name_of(self.data)

    @property
    def is_secret(self) -> bool:
        return bool(self.data["kind"] == "Secret")


@dataclass(frozen=True)
class Manifest:
    source: str
    # Each piece of the file, with its document unless it is empty.
    pieces: tuple[tuple[stream.Piece, Document | None], ...]

    @property
    def text(self) -> str:
        return "".join((document or piece).text for piece, document in self.pieces)

    def entries(self) -> Iterator[Entry]:
        for document in (document for _piece, document in self.pieces if document and document.data is not None):
            listed = document.get("items") if str(document.get("kind")).endswith("List") else None
            paths: list[Path] = [("items", at) for at in range(len(listed))] if isinstance(listed, list) else [()]
            original = copy.copy(document)
            yield from (Entry(document, original, path) for path in paths)


def _unreadable(error: OSError) -> None:
    raise Refusal(f"Cannot read {error.filename}: {error.strerror}.")


def _sources(src: str, dest: str | None) -> Iterator[str]:
    if not os.path.isdir(src):
        yield src
        return
    for folder, folders, names in os.walk(src, onerror=_unreadable):
        # What an earlier run wrote is no input.
        written = [name for name in folders if dest and os.path.realpath(f"{folder}/{name}") == os.path.realpath(dest)]
        folders[:] = sorted(name for name in folders if not name.startswith(".") and name not in written)
        wanted = (name for name in names if name.lower().endswith(SUFFIXES) and not name.startswith("."))
        yield from (os.path.join(folder, name) for name in sorted(wanted))


def _document(piece: stream.Piece, source: str) -> Document:
    try:
        return Document(piece.text, source, piece.first_line, kubernetes=True)
    except Refusal as refusal:
        where = re.match(rf"{re.escape(source)}, (from )?line [0-9]+", str(refusal))
        if where and SECRET.search(piece.text):
            raise Refusal(
                f"{where[0]}, is not valid YAML. The cause could quote a Secret, so it is left out."
            ) from None
        raise


def _texts(src: str, dest: str | None) -> dict[str, list[stream.Piece]]:
    found, characters, documents = {}, 0, 0
    for source in _sources(src, dest):
        if (text := files.read(source)) is None:
            raise Refusal(f"{source} does not exist.")
        found[source] = list(itertools.islice(stream.pieces(text), MAX_DOCUMENTS + 1))
        characters, documents = characters + len(text), documents + len(found[source])
        if characters > files.MAX_MIB << 20 or documents > MAX_DOCUMENTS:
            raise Refusal(f"{src} holds more than the limit of {files.MAX_MIB} MiB or {MAX_DOCUMENTS} documents.")
    return found


def read(src: str, dest: str | None) -> list[Manifest]:
    found, values = [], 0
    for source, pieces in _texts(src, dest).items():
        documents = []
        for piece in pieces:
            documents.append(document := None if piece.empty else _document(piece, source))
            values += document.size if document else 0
            if values > MAX_VALUES:
                raise Refusal(f"With its aliases written out, {src} has more than the limit of {MAX_VALUES} values.")
        found.append(Manifest(source, tuple(zip(pieces, documents))))
    return found


def _target(manifest: Manifest, src: str, dest: str) -> str:
    if os.path.isdir(src):
        return os.path.join(dest, os.path.relpath(manifest.source, src))
    return os.path.join(dest, os.path.basename(src)) if os.path.isdir(dest) or dest.endswith("/") else dest


def _without_secrets(text: str) -> str:
    return "".join(
        "# A Secret is left out.\n" if SECRET.search(each.text) else each.text for each in stream.pieces(text)
    )


def write(manifests: Sequence[Manifest], src: str, dest: str, check_mode: bool) -> list[dict[str, str]]:
    """All files or none. Returns the diff of each that differs."""
    diffs, edits = [], files.Edits()
    try:
        for manifest in manifests:
            target = _target(manifest, src, dest)
            if (former := files.read(target)) == manifest.text:
                continue
            before, after = _without_secrets(former or ""), _without_secrets(manifest.text)
            diffs.append({"before_header": target, "after_header": target, "before": before, "after": after})
            if not check_mode:
                # A copy of a private file is private too.
                edits.write(target, manifest.text.encode(), os.stat(manifest.source).st_mode & 0o666 | 0o200)
    except FleetError:
        edits.undo()
        raise
    return diffs
