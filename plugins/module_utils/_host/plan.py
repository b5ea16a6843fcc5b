"""What one role would do to a host."""

from __future__ import annotations

import os
from dataclasses import dataclass, field


@dataclass(frozen=True)
class FileChange:
    path: str
    before: str | None
    after: str

    def as_diff(self) -> dict[str, str]:
        return {"before_header": self.path, "after_header": self.path, "before": self.before or "", "after": self.after}


@dataclass
class Plan:
    # For people. Empty means that the role has nothing to do.
    changes: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    diffs: list[FileChange] = field(default_factory=list)
    # For the role's tasks: whole files, arguments for `apt-get install`, and the names of further steps.
    files: dict[str, str] = field(default_factory=dict)
    packages: list[str] = field(default_factory=list)
    steps: list[str] = field(default_factory=list)
    # URLs by the path to save them at.
    downloads: dict[str, str] = field(default_factory=dict)
    reloads_systemd: bool = False

    def want_file(self, path: str, before: str | None, after: str) -> None:
        if before != after:
            self.files[path] = after
            self.show(FileChange(path, before, after))

    def show(self, change: FileChange) -> None:
        self.changes.append(f"write {change.path}")
        self.diffs.append(change)

    def add_step(self, name: str, description: str) -> None:
        self.changes.append(description)
        if name not in self.steps:
            self.steps.append(name)

    def for_tasks(self) -> dict[str, object]:
        folders = sorted({os.path.dirname(path) for path in (*self.files, *self.downloads)})
        return {
            "work": bool(self.changes),
            "folders": [folder for folder in folders if not os.path.isdir(folder)],
            "files": self.files,
            "packages": self.packages,
            "steps": self.steps,
            "downloads": self.downloads,
        }
