"""Builds small packages."""

from __future__ import annotations

import tempfile
from dataclasses import dataclass, field
from pathlib import Path

from lab.shell import run


@dataclass(frozen=True)
class Package:
    name: str
    version: str
    relations: dict[str, str] = field(default_factory=dict)
    # A file that starts with "#!" is made executable. Maintainer scripts go under DEBIAN/.
    files: dict[str, str | bytes] = field(default_factory=dict)

    def build(self, folder: Path) -> None:
        control = {
            "Package": self.name,
            "Version": self.version,
            "Architecture": "amd64",
            "Maintainer": "gpufleet lab",
            "Description": "stand-in for the lab",
            **self.relations,
        }
        files = {"DEBIAN/control": "".join(f"{key}: {value}\n" for key, value in control.items()), **self.files}
        with tempfile.TemporaryDirectory() as scratch:
            Path(scratch).chmod(0o755)
            _lay_out(Path(scratch), files)
            folder.mkdir(parents=True, exist_ok=True)
            run("dpkg-deb", "--root-owner-group", "-Zgzip", "--build", scratch, folder)

    def build_rpm(self, target: Path) -> None:
        """Its files alone."""
        version, _, release = self.version.partition("-")
        files = {name: content for name, content in self.files.items() if not name.startswith("DEBIAN/")}
        with tempfile.TemporaryDirectory() as scratch:
            _lay_out(Path(scratch, "files"), files)
            Path(scratch, "spec").write_text(
                f"Name: {self.name}\nVersion: {version}\nRelease: {release}\n"
                "Summary: stand-in\nLicense: none\nAutoReqProv: no\n"
                f"%description\n%install\ncp -a {scratch}/files/. %{{buildroot}}\n%files\n"
                + "".join(f"/{name}\n" for name in files)
            )
            run("rpmbuild", "-bb", f"--define=_topdir {scratch}", f"--dbpath={scratch}/db", Path(scratch, "spec"))
            target.write_bytes(next(Path(scratch).glob("RPMS/*/*.rpm")).read_bytes())


def _lay_out(root: Path, files: dict[str, str | bytes]) -> None:
    for name, content in files.items():
        data = content.encode() if isinstance(content, str) else content
        path = root / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(data)
        path.chmod(0o755 if data.startswith(b"#!") else 0o644)


def script(*lines: str) -> str:
    return "\n".join(["#!/bin/sh", "set -e", *lines, ""])


def service(name: str, command: str) -> dict[str, str | bytes]:
    """A unit, with the scripts that debhelper would write for it: they reload systemd and start it."""
    return {
        f"usr/lib/systemd/system/{name}.service": (
            f"[Service]\nType=oneshot\nRemainAfterExit=yes\nExecStart={command}\n[Install]\nWantedBy=multi-user.target\n"
        ),
        "DEBIAN/postinst": script(
            f"deb-systemd-helper enable {name}.service", "systemctl daemon-reload", f"systemctl restart {name} || true"
        ),
    }
