"""Packs gpufleet-health and what it imports into a zipapp. The same sources give the same bytes."""

from __future__ import annotations

import ast
import importlib.util
import inspect
import io
import re
import sys
import zipfile
from collections.abc import Iterator

# Importing it is also what makes Ansible ship its sources to the host.
from . import program

ROOT = program.__name__.rsplit(".", 2)[0]
PACKAGE = "gpufleet"
MAIN = f"""import sys

from {PACKAGE}._host.host import Host
from {PACKAGE}{program.__name__.removeprefix(ROOT)} import main

sys.exit(main(Host(), sys.argv[1:]))
"""


def _imported(name: str, source: str) -> Iterator[str]:
    # Every plan builds the bundle, and the imports come before the first definition.
    for node in ast.parse(re.split(r"(?m)^(?:def |class |@)", source, maxsplit=1)[0]).body:
        if isinstance(node, ast.ImportFrom) and node.level:
            origin = importlib.util.resolve_name("." * node.level + (node.module or ""), name.rpartition(".")[0])
            is_package = hasattr(sys.modules[origin], "__path__")
            yield from [f"{origin}.{alias.name}" for alias in node.names] if is_package else [origin]


def _sources() -> dict[str, str]:
    found, waiting = {}, [program.__name__]
    while waiting:
        if (name := waiting.pop()) not in found:
            found[name] = inspect.getsource(sys.modules[name])
            waiting += _imported(name, found[name])
    return found


def build() -> bytes:
    members = {"__main__.py": MAIN}
    for name, source in _sources().items():
        parts = [PACKAGE, *name.removeprefix(f"{ROOT}.").split(".")]
        members["/".join(parts) + ".py"] = source
        members |= {"/".join([*parts[:depth], "__init__.py"]): "" for depth in range(1, len(parts))}
    packed = io.BytesIO()
    # A bare ZipInfo has a fixed date, and is not compressed, so zlib's version does not matter.
    with zipfile.ZipFile(packed, "w") as archive:
        for path in sorted(members):
            archive.writestr(zipfile.ZipInfo(path), members[path])
    return packed.getvalue()
