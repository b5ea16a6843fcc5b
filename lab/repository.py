"""The signed apt repositories that nodes see at http://repo/."""

from __future__ import annotations

import shutil
import tempfile
from collections.abc import Iterable
from pathlib import Path

from lab import debian, keys, standins
from lab.debs import Package
from lab.settings import CODENAME, DEBIAN
from lab.shell import run

BACKPORTS = f"{CODENAME}-backports"
CUDA_KEY = {"12": "3bf863cc.pub", "13": "8793F200.pub"}[DEBIAN]


def build(root: Path, status: Path, real_driver: bool) -> None:
    pool = root / "debian" / "pool"
    suites = [CODENAME, BACKPORTS] if real_driver else [CODENAME]
    with tempfile.TemporaryDirectory() as scratch:
        archive = debian.Archive(Path(scratch), status, suites)
        if real_driver:
            archive.download(["dkms", debian.HEADERS], pool / CODENAME / "main")
            archive.download(debian.DRIVER, pool / CODENAME / "non-free")
            archive.download(debian.DRIVER, pool / BACKPORTS / "non-free", "-t", BACKPORTS)
        else:
            archive.download(debian.COMMON, pool / CODENAME / "main")
    for suite in suites:
        # In each suite, since apt passes over a component that is empty.
        for package in standins.kernel_headers():
            package.build(pool / suite / "main")
        _index_suite(root / "debian", suite)
    if not real_driver:
        cuda, toolkit = root / "cuda" / f"debian{DEBIAN}" / "x86_64", root / "libnvidia-container"
        _flat(cuda, standins.cuda_repository(), key=cuda / CUDA_KEY)
        _flat(toolkit / "stable" / "deb" / "amd64", standins.toolkit_repository(), key=toolkit / "gpgkey")
        _ecs_bucket(root / "ecs")


def _ecs_bucket(folder: Path) -> None:
    """Version 1.108.4 is the same file with a byte added after it was signed."""
    standins.ecs_agent().build(folder)
    package = next(folder.iterdir()).rename(folder / "amazon-ecs-init-1.108.3-1.amd64.deb")
    for version, added in (("1.108.3", b""), ("1.108.4", b"\n")):
        copy = folder / package.name.replace("1.108.3", version)
        keys.gpg("--detach-sign", "--armor", "--output", f"{copy}.asc", package)
        copy.write_bytes(package.read_bytes() + added)
    standins.ecs_agent().build_rpm(rpm := folder / "ecs-init-1.108.3-1.amzn2023.x86_64.rpm")
    keys.gpg("--detach-sign", "--armor", "--output", f"{rpm}.asc", rpm)
    shutil.copy(keys.SIGNING_ARMORED, folder / "key")


def _index_suite(root: Path, suite: str) -> None:
    for component in debian.COMPONENTS.split():
        pool, index = Path("pool", suite, component), root / "dists" / suite / component / "binary-amd64"
        for folder in (root / pool, index):
            folder.mkdir(parents=True, exist_ok=True)
        (index / "Packages").write_text(run("apt-ftparchive", "packages", pool, cwd=root))
    fields = {"Origin": "Debian", "Suite": suite, "Codename": suite, "Components": debian.COMPONENTS}
    if suite == BACKPORTS:
        fields |= {"Origin": "Debian Backports", "NotAutomatic": "yes", "ButAutomaticUpgrades": "yes"}
    _sign(root / "dists" / suite, {**fields, "Architectures": "amd64"})


def _flat(folder: Path, packages: Iterable[Package], key: Path) -> None:
    for package in packages:
        package.build(folder)
    (folder / "Packages").write_text(run("apt-ftparchive", "packages", ".", cwd=folder))
    _sign(folder, {"Origin": "NVIDIA"})
    shutil.copy(keys.SIGNING_ARMORED, key)


def _sign(folder: Path, fields: dict[str, str]) -> None:
    options = [f"-oAPT::FTPArchive::Release::{key}={value}" for key, value in fields.items()]
    (folder / "Release").write_text(run("apt-ftparchive", *options, "release", ".", cwd=folder))
    keys.gpg("--clearsign", "--output", folder / "InRelease", folder / "Release")
