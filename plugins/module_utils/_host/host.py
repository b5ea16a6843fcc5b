"""The machine that a module runs on. All code that reads or changes a node does so through a Host."""

from __future__ import annotations

import functools
import glob
import os
import socket
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, TypeVar, cast

from . import commands, files
from .errors import FleetError

Reader = TypeVar("Reader", bound=Callable[..., Any])
Item = TypeVar("Item")


@dataclass(eq=False)
class Host:
    """A test gives it a folder as its root, and programs of its own in `environment["PATH"]`."""

    root: Path = Path("/")
    # What its commands get in addition to this process's environment.
    environment: dict[str, str] = field(default_factory=dict)
    # The lambda looks the function up late, so that a simulation can replace it.
    name: str = field(default_factory=lambda: socket.gethostname())  # pylint: disable=unnecessary-lambda
    kernel_release: str = field(default_factory=lambda: os.uname().release)
    machine: str = field(default_factory=lambda: os.uname().machine)
    is_root: bool = field(default_factory=lambda: os.geteuid() == 0)
    # How often a question to slurmctld is asked when it times out.
    slurm_attempts: int = 1
    watchers: list[commands.Watcher] = field(default_factory=list)
    # Ansible's helpers, in a module: one gives a new file its SELinux label, and one reads a URL.
    label: Callable[[str], object] = str
    fetch: Callable[[str], bytes] | None = None
    kill: Callable[[int, int], None] = os.kill
    _answers: dict[object, Any] | None = None

    def run(
        self,
        *argv: str,
        timeout: float = 60,
        stdin: str = "",
        env: Mapping[str, str | None] | None = None,
        cwd: str | None = None,
    ) -> commands.Result:
        env = {**self.environment, **(env or {})}
        return commands.run(
            *argv, timeout=timeout, stdin=stdin, env=env, cwd=cwd, watchers=self.watchers, root=self.root
        )

    def which(self, program: str) -> str | None:
        return commands.which(program, self.variable("PATH"), self.root)

    def variable(self, name: str) -> str:
        return self.environment.get(name, os.environ.get(name, ""))

    def path(self, path: str | Path) -> Path:
        """Where this process finds a path of the host. One that is relative or already below the root stays."""
        path = Path(path)
        return self.root / path.relative_to("/") if path.is_absolute() and not path.is_relative_to(self.root) else path

    def _as_on_host(self, path: str | Path) -> str:
        return os.path.join("/", os.path.relpath(path, self.root)) if self.root != Path("/") else str(path)

    def exists(self, path: str | Path) -> bool:
        return bool(path) and os.path.exists(self.path(path))

    def realpath(self, path: str | Path) -> str:
        real = os.path.realpath(self.path(path))
        return self._as_on_host(real) if Path(real).is_relative_to(self.root) else real

    def glob(self, pattern: str) -> list[str]:
        found = glob.glob(glob.escape(str(self.root).rstrip("/")) + pattern, recursive=True)
        return sorted(map(self._as_on_host, found))

    def read_bytes(self, path: str | Path) -> bytes | None:
        return files.read_bytes(self.path(path))

    def read(self, path: str | Path) -> str | None:
        return files.read(self.path(path))

    def peek(self, path: str | Path) -> str:
        return files.peek(self.path(path))

    def replace(self, path: str | Path, data: bytes, mode: int = 0o644, owner: str | None = None) -> None:
        files.replace(self.path(path), data, mode, owner, self.label)

    def download(self, url: str, path: str) -> None:
        if not self.fetch:
            raise FleetError(f"This program cannot download {url}.")
        self.replace(path, self.fetch(url))

    def remove(self, path: str | Path) -> None:
        self.path(path).unlink(missing_ok=True)

    def edits(self) -> files.Edits:
        return files.Edits(self.path, self.label)

    @contextmanager
    def snapshot(self) -> Iterator[None]:
        """For code that only reads: each reader marked with `once` is asked once. Changes and waits must ask again."""
        outer, self._answers = self._answers, {}
        try:
            yield
        finally:
            self._answers = outer

    @property
    def in_snapshot(self) -> bool:
        return self._answers is not None

    def confirmed(self, read: Callable[[], Mapping[str, Item]]) -> dict[str, Item]:
        """What either of two readings has, for a list that has no end mark. A snapshot reads once."""
        first = dict(read())
        return first if self.in_snapshot else {**first, **read()}


def once(reader: Reader) -> Reader:
    """Within a snapshot, the reader gives its first answer again."""

    @functools.wraps(reader)
    def read(host: Host, *arguments: object) -> Any:
        answers, question = {} if host._answers is None else host._answers, (reader, arguments)
        if question not in answers:
            answers[question] = reader(host, *arguments)
        return answers[question]

    return cast("Reader", read)
