"""What one role would do to a host."""

from __future__ import annotations

import os
from dataclasses import asdict, dataclass, field

from .host import Host


@dataclass(frozen=True)
class FileChange:
    path: str
    before: str | None
    after: str

    def as_diff(self) -> dict[str, str]:
        return {"before_header": self.path, "after_header": self.path, "before": self.before or "", "after": self.after}


@dataclass
class Transaction:
    """One run of the package manager."""

    # An empty version leaves the choice to it.
    install: dict[str, str] = field(default_factory=dict)
    remove: list[str] = field(default_factory=list)
    # The rest is for dnf. Packages that bring a repository, and so go before all others.
    first: list[str] = field(default_factory=list)
    # Streams by module; an empty one resets.
    streams: dict[str, str] = field(default_factory=dict)
    # Versions by name pattern, for the dependencies that dnf chooses.
    pins: dict[str, str] = field(default_factory=dict)
    # Repositories that get module_hotfixes for this run, so that no stream hides their packages.
    hotfixes: list[str] = field(default_factory=list)
    # Packages that an interrupted run left unfinished. Any run of apt finishes them.
    finish: list[str] = field(default_factory=list)

    def __bool__(self) -> bool:
        return bool(self.install or self.remove or self.first or self.streams or self.finish)

    def add(self, other: Transaction) -> None:
        self.install |= other.install
        self.remove += other.remove
        self.streams |= other.streams
        self.hotfixes += other.hotfixes
        self.finish += other.finish


@dataclass
class Plan:
    # For people. Empty means that the role has nothing to do.
    changes: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    diffs: list[FileChange] = field(default_factory=list)
    # The rest is for the role's tasks. Whole files by path.
    files: dict[str, str] = field(default_factory=dict)
    removed_files: list[str] = field(default_factory=list)
    # Our parts of files that others also own, as options of ansible.builtin.blockinfile.
    blocks: list[dict[str, str]] = field(default_factory=list)
    packages: Transaction = field(default_factory=Transaction)
    # The names of further steps, and what they need to know.
    steps: list[str] = field(default_factory=list)
    values: dict[str, object] = field(default_factory=dict)
    # URLs by the path to save them at.
    downloads: dict[str, str] = field(default_factory=dict)
    reloads_systemd: bool = False

    def want_file(self, host: Host, path: str, after: str | None) -> None:
        """None stands for no file."""
        before = host.read(path)
        if after == (None if path in self.removed_files else self.files.get(path, before)):
            return
        if after is None:
            self.removed_files.append(path)
            self.changes.append(f"remove {path}")
            self.diffs.append(FileChange(path, before, ""))
        else:
            self.files[path] = after
            self.show(FileChange(path, before, after))

    def show(self, change: FileChange) -> None:
        if (description := f"write {change.path}") not in self.changes:
            self.changes.append(description)
        self.diffs.append(change)

    def add_step(self, name: str, description: str) -> None:
        self.changes.append(description)
        if name not in self.steps:
            self.steps.append(name)

    def for_tasks(self, host: Host) -> dict[str, object]:
        paths = (*self.files, *self.downloads, *(block["path"] for block in self.blocks))
        return {
            "work": bool(self.changes),
            "folders": [
                folder for folder in sorted(set(map(os.path.dirname, paths))) if not os.path.isdir(host.path(folder))
            ],
            "files": self.files,
            "removed_files": self.removed_files,
            "blocks": self.blocks,
            "packages": asdict(self.packages) if self.packages else {},
            "steps": self.steps,
            "downloads": self.downloads,
            **self.values,
        }
