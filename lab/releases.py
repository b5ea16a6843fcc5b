"""Earlier releases of the collection, taken from git's history."""

from __future__ import annotations

import tempfile
from pathlib import Path

from lab.settings import CACHE, CHECKOUT
from lab.shell import LabError, locked, run

COMMITS = {"1.2.0": "be20b4e"}


def ensure(version: str) -> Path:
    """A folder for ANSIBLE_COLLECTIONS_PATH in which that release is gpufleet.cluster."""
    folder = CACHE / "releases" / version
    with locked(CACHE / "releases.lock"):
        if not folder.exists():
            folder.parent.mkdir(parents=True, exist_ok=True)
            with tempfile.TemporaryDirectory(dir=folder.parent) as scratch:
                _unpack(version, Path(scratch)).rename(folder)
    return folder


def _unpack(version: str, scratch: Path) -> Path:
    commit, archive, unpacked = COMMITS[version], scratch / "release.tar", scratch / "collections"
    try:
        prefix = "--prefix=ansible_collections/gpufleet/cluster/"
        run("git", "-C", CHECKOUT, "archive", prefix, f"--output={archive}", commit)
    except LabError as error:
        raise LabError(
            f"Release {version} is the commit {commit}, which git cannot find in {CHECKOUT}. In a shallow clone, run "
            f"`git fetch --unshallow`. A copy without git's history cannot run this.\n{error}"
        ) from error
    unpacked.mkdir()
    run("tar", "--extract", "--file", archive, "--directory", unpacked)
    return unpacked
