"""Builds the node image and the repositories once, and again when their source changes."""

from __future__ import annotations

import os
import shutil
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from lab import keys, nvidia_programs, repository, rootfs, tools
from lab.settings import CACHE, CHECKOUT, DEBIAN, ID, LABEL, NAME, NODE_FILES, STATE, digest
from lab.shell import locked, run, step

SOURCE = CHECKOUT / "lab"
REPOSITORY_SOURCE = [
    SOURCE / f"{name}.py" for name in ("repository", "rpm_repository", "packaging", "debian", "settings")
]
REPOSITORY_SOURCE += sorted(SOURCE.glob("standins/*.py"))


@dataclass(frozen=True)
class Built:
    system: Path
    repository: Path
    programs: Path

    @property
    def image(self) -> str:
        # Not gpufleet-lab: those images have a label by which the lab of release 1.2.0 removes any container.
        return f"gpufleet-lab-node:{self.system.name}"


def places(real_driver: bool) -> Built:
    system = digest(SOURCE / "rootfs.py", NODE_FILES / "uname.c", keys.FINGERPRINT, keys.SSH_PUBLIC)
    kind = "real-driver" if real_driver else "stand-ins"
    return Built(
        CACHE / f"debian{DEBIAN}-system-{system}",
        CACHE / f"debian{DEBIAN}-{kind}-{digest(system, *REPOSITORY_SOURCE)}",
        CACHE / f"debian{DEBIAN}-programs-{digest(SOURCE / 'nvidia_programs.py', *nvidia_programs.SOURCES)}",
    )


def _once(folder: Path, title: str, fill: Callable[[Path], None]) -> None:
    kind = folder.name.rpartition("-")[0]
    (STATE / "uses").mkdir(parents=True, exist_ok=True)
    (STATE / "uses" / kind).write_text(folder.name)
    if folder.exists():
        return
    # Another checkout may be at another version, and its lab serves packages from its folder.
    in_use = {note.read_text() for note in STATE.parent.glob(f"*/uses/{kind}")}
    for other in CACHE.glob(f"{kind}-*"):
        if other.name not in in_use:
            shutil.rmtree(other)
    partial = folder.with_suffix(".partial")
    partial.mkdir()
    with step(title):
        fill(partial)
    partial.rename(folder)


def files(real_driver: bool) -> None:
    """The part that needs Debian's tools and no Docker."""
    os.umask(0o022)
    tools.install_build_tools()
    try:
        keys.create()
        built = places(real_driver)
        _once(built.system, f"Building a Debian {DEBIAN} node (first time only)", rootfs.build)
        _once(
            built.repository,
            "Building the lab's package repositories (first time only)",
            lambda folder: repository.build(folder, built.system / "status", real_driver),
        )
        _once(
            built.programs,
            "Fetching nvidia-smi, and building the libraries under it (first time only)",
            lambda folder: nvidia_programs.build(folder, built.system / "status"),
        )
    finally:
        keys.stop_agent()


def _files_in_container(real_driver: bool) -> None:
    commands = f"""apt-get update && apt-get -y --no-install-recommends install python3 &&
        python3 -B -c 'from lab import build; build.files({real_driver})' &&
        chown -R {os.getuid()}:{os.getgid()} /cache/{CACHE.name}"""
    with step("Building the lab's files in a Debian container, since this machine has no apt"):
        run(
            *("docker", "run", "--rm", "--name", f"{NAME}-build", "--label", LABEL, "--workdir", "/source"),
            *("--volume", f"{SOURCE}:/source/lab:ro", "--volume", f"{CACHE}:/cache/{CACHE.name}"),
            *("--env", "XDG_CACHE_HOME=/cache", "--env", f"LAB_DEBIAN={DEBIAN}", "--env", f"LAB_ID={ID}"),
            *(f"debian:{DEBIAN}", "sh", "-c", commands),
            timeout=1800,
        )


def everything(real_driver: bool) -> Built:
    with locked(CACHE / "build.lock"):
        if shutil.which("apt-get"):
            files(real_driver)
        else:
            _files_in_container(real_driver)
        built = places(real_driver)
        if not run("docker", "images", "--quiet", built.image):
            with step("Importing the node image"):
                run("docker", "import", "--change", "ENV container=docker", built.system / "rootfs.tar", built.image)
    return built
