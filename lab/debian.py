"""Downloads Debian's real packages, for nodes that cannot reach a mirror."""

from __future__ import annotations

import shutil
from pathlib import Path

from lab import tools
from lab.settings import DEBIAN
from lab.shell import run

COMPONENTS = "main contrib non-free non-free-firmware"
COMMON = ["munge", "slurmd", "slurmctld", "slurm-client", "docker.io", "dkms", "needrestart", "tzdata", "gpgv"]
COMMON += ["dnf", "dnf-plugins-core", "rpm", "gpg", "gpg-agent"]
COMMON += ["docker-cli"] if DEBIAN == "13" else []
DRIVER = ["nvidia-kernel-dkms", "nvidia-smi", "libcuda1", "libnvidia-cfg1", "nvidia-persistenced"]
_TESLA = "tesla-470" if DEBIAN == "12" else "tesla-535"
OLDER_DRIVER = [f"nvidia-{_TESLA}-{part}" for part in ("kernel-dkms", "smi")]
OLDER_DRIVER += [f"libnvidia-{_TESLA}-{part}" for part in ("cuda1", "cfg1")]
HEADERS = "linux-headers-cloud-amd64"


class Archive:
    """An apt of its own that believes a bare node's packages to be installed."""

    def __init__(self, scratch: Path, status: Path, suites: list[str]) -> None:
        (scratch / "lists" / "partial").mkdir(parents=True)
        (scratch / "none").mkdir()
        prefix = f"deb [arch=amd64 signed-by={tools.DEBIAN_KEYRING}] {tools.debian_mirror()}"
        (scratch / "sources.list").write_text("".join(f"{prefix} {suite} {COMPONENTS}\n" for suite in suites))
        settings = {
            "Dir::Etc::SourceList": scratch / "sources.list",
            "Dir::Etc::SourceParts": scratch / "none",
            "Dir::Etc::Preferences": scratch / "none" / "preferences",
            "Dir::Etc::PreferencesParts": scratch / "none",
            "Dir::State": scratch,
            "Dir::State::status": status,
            "Dir::Cache": scratch,
            "Dir::Cache::pkgcache": "pkgcache.bin",
            "Acquire::Languages": "none",
            "Acquire::Retries": 3,
            "Debug::NoLocking": "true",
        }
        self.archives = scratch / "archives"
        self.apt_get = ["apt-get", "-y", *(f"-o{key}={value}" for key, value in settings.items())]
        run(*self.apt_get, "update", "--error-on=any")

    def unpack(self, names: list[str], folder: Path) -> None:
        """The files of just these packages, whatever they depend on."""
        folder.mkdir()
        run(*self.apt_get, "download", *names, cwd=folder)
        for deb in list(folder.glob("*.deb")):
            run("dpkg-deb", "--extract", deb, folder)

    def download(self, names: list[str], folder: Path, *options: str) -> None:
        (self.archives / "partial").mkdir(parents=True, exist_ok=True)
        run(*self.apt_get, *options, "--download-only", "--no-install-recommends", "install", *names)
        folder.mkdir(parents=True, exist_ok=True)
        for deb in self.archives.glob("*.deb"):
            # apt writes an epoch's colon as %3a, which a web server would decode.
            shutil.move(deb, folder / deb.name.replace("%3a", "."))
