"""Builds small packages, for dpkg or for rpm."""

from __future__ import annotations

import re
import tempfile
from dataclasses import dataclass, field
from pathlib import Path

from lab.shell import run

Files = dict[str, "str | bytes | Path"]


@dataclass(frozen=True)
class Package:
    name: str
    version: str
    # In Debian's words.
    relations: dict[str, str] = field(default_factory=dict)
    # A file that starts with "#!" is made executable. A path makes a symbolic link.
    files: Files = field(default_factory=dict)
    after_install: str = ""
    before_removal: str = ""

    def build(self, folder: Path) -> None:
        control = {
            "Package": self.name,
            "Version": self.version,
            "Architecture": "amd64",
            "Maintainer": "gpufleet lab",
            "Description": "stand-in for the lab",
            **self.relations,
        }
        files: Files = {
            "DEBIAN/control": "".join(f"{key}: {value}\n" for key, value in control.items() if value),
            "DEBIAN/postinst": script('[ "$1" = configure ] || exit 0', self.after_install),
            "DEBIAN/prerm": script(self.before_removal),
        }
        with tempfile.TemporaryDirectory() as scratch:
            Path(scratch).chmod(0o755)
            _lay_out(Path(scratch), files | self.files)
            folder.mkdir(parents=True, exist_ok=True)
            run("dpkg-deb", "--root-owner-group", "-Zgzip", "--build", scratch, folder)

    def build_rpm(self, folder: Path) -> Path:
        epoch, _, rest = self.version.rpartition(":")
        version, _, release = rest.partition("-")
        header = {"Name": self.name, "Epoch": epoch, "Version": version, "Release": release}
        header |= {
            key.replace("Depends", "Requires"): re.sub(r" \((.*?)\)", r" \1", text)
            for key, text in self.relations.items()
        }
        header |= {"Summary": "stand-in", "License": "none", "AutoReqProv": "no"}
        with tempfile.TemporaryDirectory() as scratch:
            Path(scratch, "files").mkdir()
            _lay_out(Path(scratch, "files"), self.files)
            Path(scratch, "spec").write_text(
                "".join(f"{key}: {value}\n" for key, value in header.items() if value)
                + f"%description\n%install\ncp -a {scratch}/files/. %{{buildroot}}\n"
                # In Lua, since a script for the shell would need a package that has one.
                + "".join(
                    f"%{when} -p <lua>\nos.execute([==[{commands}]==])\n"
                    for when, commands in (("post", self.after_install), ("preun", self.before_removal))
                )
                + "%files\n"
                + "".join(f"{'%config(noreplace) ' * name.startswith('etc/')}/{name}\n" for name in self.files)
            )
            options = (f"--define=_topdir {scratch}", "--define=__os_install_post %{nil}", f"--dbpath={scratch}/db")
            run("rpmbuild", "-bb", *options, Path(scratch, "spec"))
            built = next(Path(scratch).glob("RPMS/*/*.rpm"))
            folder.mkdir(parents=True, exist_ok=True)
            (folder / built.name).write_bytes(built.read_bytes())
            return folder / built.name


def _lay_out(root: Path, files: Files) -> None:
    for name, content in files.items():
        path = root / name
        path.parent.mkdir(parents=True, exist_ok=True)
        if isinstance(content, Path):
            path.symlink_to(content)
            continue
        data = content.encode() if isinstance(content, str) else content
        path.write_bytes(data)
        path.chmod(0o755 if data.startswith(b"#!") else 0o644)


def script(*lines: str) -> str:
    return "\n".join(["#!/bin/sh", "set -e", *lines, ""])


def service(name: str, command: str, more: str = "[Install]\nWantedBy=multi-user.target\n") -> Files:
    unit = f"[Service]\nType=oneshot\nRemainAfterExit=yes\nExecStart={command}\n{more}"
    return {f"usr/lib/systemd/system/{name}.service": unit}


def starts(name: str) -> str:
    """What debhelper's scripts do for a unit. An rpm's only reload systemd."""
    return (
        f"deb-systemd-helper enable {name}.service || true; systemctl daemon-reload; systemctl restart {name} || true"
    )
