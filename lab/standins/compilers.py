"""gcc and g++, as scripts that compile nothing but know which options their version takes."""

from __future__ import annotations

from collections.abc import Iterator
from pathlib import Path

from lab.packaging import Files, Package, script

# The default compiler of each system, and then others that it has.
MAJORS = {"bookworm": (12,), "trixie": (14,), "noble": (13,), "jammy": (11, 12)}
# A kernel that gcc 12 or later has built passes this to the compiler of each module.
SINCE_12 = "-ftrivial-auto-var-init=zero"


def _program(name: str, major: int) -> Files:
    lines = [f'[ "$1" != --version ] || echo "{name} (lab) {major}.1.0"']
    if major < 12:
        error = f"$0: error: unrecognized command-line option '{SINCE_12}'"
        lines.append(f'case "$*" in *{SINCE_12}*) echo "{error}" >&2; exit 1 ;; esac')
    return {f"usr/bin/{name}": script(*lines), f"usr/bin/x86_64-linux-gnu-{name}": Path(name)}


def packages(codename: str) -> Iterator[Package]:
    for major in MAJORS[codename]:
        gcc, version = f"gcc-{major}", f"{major}.1.0-1"
        yield Package(gcc, version, {"Provides": "c-compiler"}, _program(gcc, major))
        yield Package(f"g++-{major}", version, {"Depends": gcc}, _program(f"g++-{major}", major))
    default = MAJORS[codename][0]
    links: Files = {"usr/bin/gcc": Path(f"gcc-{default}"), "usr/bin/cc": Path("gcc")}
    yield Package("gcc", f"4:{default}.1.0-1", {"Depends": f"gcc-{default}", "Provides": "c-compiler"}, links)
