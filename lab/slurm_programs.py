"""Debian's real Slurm programs, unpacked with their own libraries."""

from __future__ import annotations

import shutil
import tempfile
from dataclasses import dataclass
from pathlib import Path

from lab import debian, tools
from lab.settings import CACHE
from lab.shell import locked, run

PACKAGES = ["slurmd", "slurm-client", "slurmctld"]


def problem() -> str | None:
    if shutil.which("apt-get") and tools.DEBIAN_KEYRING.exists():
        return None
    return "Slurm's programs come from Debian, and this machine lacks apt or debian-archive-keyring"


@dataclass(frozen=True)
class Programs:
    root: Path

    @property
    def plugins(self) -> Path:
        return self.root / "usr/lib/x86_64-linux-gnu/slurm-wlm"

    def argv(self, program: str) -> list[str]:
        loader = next(path for path in self.root.glob("**/x86_64-linux-gnu/ld-linux-x86-64.so.2"))
        binary = next(
            path for path in self.root.glob(f"usr/*bin/{program}*") if path.name in (program, f"{program}-wlm")
        )
        libraries = ":".join(map(str, (loader.parent, self.plugins.parent, self.plugins)))
        return [str(loader), "--argv0", program, "--library-path", libraries, str(binary)]


def unpacked(suite: str) -> Programs:
    root = CACHE / f"slurm-{suite}"
    complete = root / "+".join(PACKAGES)
    with locked(CACHE / "slurm.lock"):
        if not complete.exists():
            shutil.rmtree(root, ignore_errors=True)
            root.mkdir(parents=True)
            with tempfile.TemporaryDirectory() as name:
                scratch = Path(name)
                (scratch / "status").touch()
                debian.Archive(scratch, scratch / "status", [suite]).download(PACKAGES, scratch / "debs")
                for deb in (scratch / "debs").iterdir():
                    run("dpkg-deb", "--extract", deb, root)
            complete.touch()
    return Programs(root)
