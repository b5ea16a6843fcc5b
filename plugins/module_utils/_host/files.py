"""Reading files, and replacing them in a way that can be undone."""

from __future__ import annotations

import contextlib
import hashlib
import os
import shutil
import tempfile
from collections.abc import Callable
from pathlib import Path

from .errors import FleetError, Refusal

MAX_MIB = 4
MANAGED = "# Managed by gpufleet.cluster."


def read_bytes(path: str | Path) -> bytes | None:
    try:
        with open(path, "rb") as file:
            data = file.read((MAX_MIB << 20) + 1)
    except FileNotFoundError:
        return None
    except OSError as error:
        raise Refusal(f"Cannot read {path}: {error.strerror}.") from error
    if len(data) > MAX_MIB << 20:
        raise Refusal(f"{path} is larger than the limit of {MAX_MIB} MiB.")
    return data


def read(path: str | Path) -> str | None:
    """The text of a file that may be written back, or None if there is none."""
    data = read_bytes(path)
    try:
        return None if data is None else data.decode("utf-8-sig")
    except UnicodeDecodeError as error:
        raise Refusal(f"{path} is not UTF-8 text (byte {error.start}). Save it as UTF-8.") from error


def peek(path: str | Path) -> str:
    """The text of a file that is only looked at; empty if it cannot be read."""
    try:
        return Path(path).read_text(encoding="utf-8-sig", errors="replace").strip()
    except OSError:
        return ""


def digest(data: bytes | None) -> str | None:
    return None if data is None else hashlib.sha256(data).hexdigest()


def newline_of(text: str) -> str:
    return "\r\n" if "\r\n" in text else "\n"


def replace(
    path: str | Path, data: bytes, mode: int = 0o644, owner: str | None = None, label: Callable[[str], object] = str
) -> None:
    """Replace a file atomically. One that exists keeps its mode, owner and labels; a link stays a link."""
    target = Path(os.path.realpath(path))
    try:
        created = [each for each in (*reversed(target.parents), target) if not each.exists()]
        for folder in (each for each in created if each != target):
            folder.mkdir(exist_ok=True)
            # Whatever the umask, since apt reads its keys as another user.
            folder.chmod(0o755)
        with tempfile.TemporaryDirectory(dir=target.parent, prefix=".gpufleet-") as scratch:
            draft = Path(scratch, "draft")
            with draft.open("wb") as file:
                if target.exists():
                    os.chown(draft, target.stat().st_uid, target.stat().st_gid)
                    shutil.copystat(target, draft)
                else:
                    draft.chmod(mode)
                    if owner:
                        shutil.chown(draft, owner, owner)
                file.write(data)
                file.flush()
                os.fsync(file.fileno())
            draft.replace(target)
        for each in created:
            label(str(each))
    except OSError as error:
        raise FleetError(f"Cannot write {path}: {error.strerror}.") from error


class Edits:
    """Files replaced together, which can be put back."""

    def __init__(self, locate: Callable[[str], Path] = Path, label: Callable[[str], object] = str) -> None:
        self._locate, self._label = locate, label
        self._former: dict[Path, bytes | None] = {}

    def write(self, name: str, data: bytes, mode: int = 0o644, owner: str | None = None) -> None:
        path = self._locate(name)
        former = read_bytes(path)
        if data != former:
            replace(path, data, mode, owner, self._label)
            self._former.setdefault(path, former)

    def remove(self, name: str) -> None:
        path = self._locate(name)
        if (former := read_bytes(path)) is not None:
            os.unlink(path)
            self._former.setdefault(path, former)

    @property
    def changed(self) -> bool:
        return bool(self._former)

    def undo(self) -> None:
        for path, data in self._former.items():
            if data is not None:
                replace(path, data)
            else:
                with contextlib.suppress(FileNotFoundError):
                    os.unlink(os.path.realpath(path))
