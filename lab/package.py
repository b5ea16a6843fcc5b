"""Builds the collection's tarball and installs it, as a user would."""

from __future__ import annotations

import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from lab.settings import CHECKOUT
from lab.shell import run, step


def build(folder: Path) -> Path:
    run("ansible-galaxy", "collection", "build", "--output-path", folder, CHECKOUT)
    return next(folder.glob("*.tar.gz"))


def commit(folder: Path) -> str:
    """Make the folder a git repository of what it holds, and return its URL."""
    git = ("git", "-C", folder, "-c", "user.name=lab", "-c", "user.email=lab@localhost", "-c", "commit.gpgsign=false")
    run(*git, "init", "--initial-branch=main")
    run(*git, "add", "--all")
    run(*git, "commit", "--no-verify", "--message=Snapshot")
    return folder.as_uri()


def git_url(folder: Path) -> str:
    """The checkout as it is now, committed or not, in the form that ansible-galaxy takes."""
    for name in run("git", "ls-files", "-z", "--cached", "--others", "--exclude-standard", cwd=CHECKOUT).split("\0"):
        if (CHECKOUT / name).is_file():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(CHECKOUT / name, folder / name, follow_symlinks=False)
    return f"git+{commit(folder)},main"


def install(collections: Path, source: str | Path | None = None, galaxy: str | Path = "ansible-galaxy") -> Path:
    """Install under `collections`, by default a new tarball, and return the collection's own folder."""
    with tempfile.TemporaryDirectory() as scratch:
        run(galaxy, "collection", "install", "--offline", "--force", "-p", collections, source or build(Path(scratch)))
    return collections / "ansible_collections" / "gpufleet" / "cluster"


@contextmanager
def in_use() -> Iterator[None]:
    """From here on, this process's commands find an installed copy and not the checkout."""
    with tempfile.TemporaryDirectory() as collections:
        with step("Building and installing the collection"):
            install(Path(collections))
        os.environ["ANSIBLE_COLLECTIONS_PATH"] = collections
        os.environ.pop("PYTHONPATH")
        yield
