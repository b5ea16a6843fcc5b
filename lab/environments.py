"""Python environments apart from .venv: the supported ansible-cores, a node's oldest Python, and galaxy-importer."""

from __future__ import annotations

import os
import shutil
import sys
from pathlib import Path

from lab.settings import CACHE, CHECKOUT, digest
from lab.shell import locked, run

UV = CHECKOUT / ".tools/bin/uv"
STORE = CACHE / "environments"
# Each with a Python that it supports.
CORES = {"oldest": ("3.11", "ansible-core==2.16.*"), "newest": ("3.13", "ansible-core==2.22.*")}
OLDEST_NODE_PYTHON = "3.9"


def _python(version: str) -> str | Path:
    if version == "{}.{}".format(*sys.version_info):
        return sys.executable
    if not shutil.which("micromamba"):
        # uv looks for one, and downloads it if there is none.
        return version
    folder = STORE / f"python{version}"
    if not (folder / "bin/python").exists():
        run("micromamba", "create", "-y", "-p", folder, "--override-channels", "-c", "conda-forge", f"python={version}")
    return folder / "bin/python"


def ensure(python: str, *requirements: str) -> Path:
    """The bin folder of an environment that has these requirements and nothing else."""
    folder = STORE / digest(python, *requirements)
    with locked(STORE / "lock"):
        if not (folder / "complete").exists():
            shutil.rmtree(folder, ignore_errors=True)
            run(UV, "venv", "--no-config", "--python", _python(python), folder)
            if requirements:
                run(UV, "pip", "install", "--no-config", "--compile-bytecode", "--python", folder, *requirements)
            (folder / "complete").touch()
    return folder / "bin"


def core(name: str, *requirements: str) -> Path:
    return ensure(*CORES[name], *requirements)


def node_python() -> Path:
    """The oldest Python that a node may have, with nothing from pip."""
    return ensure(OLDEST_NODE_PYTHON) / f"python{OLDEST_NODE_PYTHON}"


def variables(programs: Path, *collections: Path) -> dict[str, str]:
    """What makes Ansible use those programs and collections, and not the checkout."""
    return {
        "PATH": os.pathsep.join([str(programs), *os.get_exec_path()]),
        "ANSIBLE_COLLECTIONS_PATH": os.pathsep.join(map(str, collections)),
        "PYTHONPATH": "",
    }
