"""Builds the collection's tarball and installs it, as a user would."""

from __future__ import annotations

import tempfile
from pathlib import Path

from lab.settings import CHECKOUT
from lab.shell import run


def install(collections: Path) -> Path:
    """Install under `collections`, and return the collection's own folder."""
    with tempfile.TemporaryDirectory() as scratch:
        run("ansible-galaxy", "collection", "build", "--output-path", scratch, CHECKOUT)
        tarball = next(Path(scratch).glob("*.tar.gz"))
        run("ansible-galaxy", "collection", "install", "--offline", "--force", "-p", collections, tarball)
    return collections / "ansible_collections" / "gpufleet" / "cluster"
