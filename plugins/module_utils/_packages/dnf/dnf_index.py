"""A private copy of dnf's repositories, locks and cache, in which a plan is tried without touching the host."""

from __future__ import annotations

import re
import shutil
from typing import Any

from ..._host import files
from ..._host.errors import FleetError, Refusal
from ..packages import PrivateIndex
from . import rpm, versionlock

REPOSITORIES = "/etc/yum.repos.d"
COPIED = (REPOSITORIES, "/etc/dnf/plugins", "/var/lib/dnf", "/var/cache/dnf")


class Index(PrivateIndex):
    def _prepare(self) -> None:
        skipped = shutil.ignore_patterns("packages", "*.pid", "S.*")
        for folder in () if self._copied else COPIED:
            source, copy = self.host.path(folder), self._copy_of(folder)
            copy.mkdir(parents=True)
            if source.is_dir():
                shutil.copytree(source, copy, ignore=skipped, dirs_exist_ok=True, ignore_dangling_symlinks=True)
        self._copied = True
        locks = versionlock.path(self.host)
        config = re.sub(r"(?m)^locklist\s*=.*", f"locklist={self._copy_of(locks)}", self.host.peek(versionlock.CONFIG))
        for path, text in {locks: self.host.peek(locks), versionlock.CONFIG: config, **self._staged}.items():
            for key in self._staged:
                text = text.replace(f"file://{key}", f"file://{self._copy_of(key)}")
            files.replace(self._copy_of(path), text.encode())

    def ask(self, action: str, timeout: float = 900, **request: object) -> Any:
        self._prepare()
        settings = {
            "reposdir": [str(self._copy_of(REPOSITORIES))],
            "pluginconfpath": [str(self._copy_of("/etc/dnf/plugins"))],
            "persistdir": str(self._copy_of("/var/lib/dnf")),
            "cachedir": str(self._copy_of("/var/cache/dnf")),
            "logdir": str(self._root),
        }
        request = {"action": action, "settings": settings, "refresh": not self._fresh, **request}
        try:
            answer, said = rpm.ask_dnf(self.host, request, timeout)
        except FleetError as error:
            raise Refusal(str(error)) from error
        if action not in ("repositories", "download"):
            # Someone's dead repository matters only if a package turns out to be missing.
            self.complaints, self._fresh = f"\ndnf said: {said}" if said else "", True
        return answer
