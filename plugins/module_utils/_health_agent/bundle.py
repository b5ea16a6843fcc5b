"""Packs gpufleet-health and what it imports into a zipapp.

The same code gives the same bytes on any Python, whatever its comments and docstrings. Every plan builds the zipapp to
compare it, so the sources are read with patterns: importing or parsing them would take many times as long.
"""

from __future__ import annotations

import contextlib
import io
import os
import re
import sys
import zipfile
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

from .._host.errors import FleetError

if TYPE_CHECKING:
    # Ansible ships to the host what an import names.
    from . import program  # noqa: F401  # pylint: disable=unused-import

MAIN = """import sys
from gpufleet._health_agent.program import main
from gpufleet._host.host import Host
sys.exit(main(Host(), sys.argv[1:]))
"""
STRING = "|".join(rf"{quote}[^\\]*?(?:\\.[^\\]*?)*?{quote}" for quote in ('"""', "'''", '"', "'"))
# The group is a line without its comment. A string may span several lines.
LINE = re.compile(rf"((?:[^\"'#\n]+|{STRING})*)[^\n]*\n", re.DOTALL)
RELATIVE_IMPORT = re.compile(r"(?m)^ *from (\.+)([\w.]*) import (\([^)]*|.*)")


def bare_code(source: str) -> str:
    """Removes comments, docstrings and empty lines."""
    lines, kept = [*filter(None, map(str.rstrip, LINE.findall(source + "\n")))], []
    for before, line, after in zip([":", *lines], lines, [*lines[1:], ""]):
        if not (before.endswith(":") and line.lstrip().startswith('"""') and line.endswith('"""')):
            kept.append(line)
        elif not after.startswith(indent := line.partition('"')[0]):
            kept.append(f"{indent}pass")
    return "\n".join(kept) + "\n"


def _source(name: str) -> bytes | None:
    """Reads a module by its path below module_utils, which may be within Ansible's own zip file."""
    loader: Any = sys.modules[__name__].__loader__
    with contextlib.suppress(OSError):
        return loader.get_data(os.path.join(os.path.dirname(os.path.dirname(__file__)), f"{name}.py")) or None
    return None


def _imports(name: str, code: str) -> Iterator[str]:
    for dots, module, names in RELATIVE_IMPORT.findall(code):
        origin = os.path.normpath(os.path.join(name, "../" * len(dots), *module.split(".")))
        # What is imported from a package is a module.
        yield from (origin, *(f"{origin}/{each}" for each in re.findall(r"\w+", names)))


def build() -> bytes:
    members, seen, waiting = {"__main__.py": MAIN, "gpufleet/__init__.py": ""}, set(), ["_health_agent/program"]
    while waiting:
        if (name := waiting.pop()) not in seen and (source := _source(name)):
            code = members[f"gpufleet/{name}.py"] = bare_code(source.decode())
            members |= {f"gpufleet/{name[: slash.end()]}__init__.py": "" for slash in re.finditer("/", name)}
            waiting += _imports(name, code)
        seen.add(name)
    if "gpufleet/_health_agent/program.py" not in members:
        raise FleetError(f"The health check's sources cannot be read beside {__file__}.")
    packed = io.BytesIO()
    # A bare ZipInfo has a fixed date, and is not compressed, so zlib's version does not matter.
    with zipfile.ZipFile(packed, "w") as archive:
        for path in sorted(members):
            archive.writestr(zipfile.ZipInfo(path), members[path])
    return packed.getvalue()
