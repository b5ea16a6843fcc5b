"""What one role would do to a host."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import asdict, dataclass, field
from enum import Enum
from typing import Any, ClassVar, TypeVar

from .host import Host
from .report import Report


@dataclass(frozen=True)
class Change:
    """One line of a plan, for people."""

    text: str
    # It stops work, or needs a node that has none.
    disturbs: bool = False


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


class Step(ABC):
    """Work beyond whole files and packages. One that can be refused reads the host again before it changes anything."""

    only_reads: ClassVar[bool] = False

    @abstractmethod
    def run(self, host: Host, report: Report) -> None: ...


@dataclass(frozen=True)
class Command(Step):
    argv: tuple[str, ...]
    timeout: float = 60

    def run(self, host: Host, report: Report) -> None:
        host.run(*self.argv, timeout=self.timeout).checked()


class Need(Enum):
    """What a module cannot do itself, and the tasks of node_common do between two of its runs."""

    REBOOT = "reboot"
    CONTROLLER_FILES = "controller_files"
    CONTROLLER_CHANGE = "controller_change"


class Pause(Exception):
    """The component's `resume` gets the values."""

    def __init__(self, need: Need, values: Mapping[str, object]) -> None:
        super().__init__(need.value)
        self.need, self.values = need, values


class Topic(Enum):
    """What a warning is about, where the audit also reports that by itself."""

    PENDING_REBOOT = "pending_reboot"
    SLURM_STATE = "slurm_state"


SomeStep = TypeVar("SomeStep", bound=Step)


@dataclass
class Plan:
    # For people. Empty means that the role has nothing to do.
    changes: list[Change] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    topics: dict[str, Topic | None] = field(default_factory=dict)
    diffs: list[FileChange] = field(default_factory=list)
    # The rest is for the executor, in its order. With a reason, a Slurm node is drained, and any work ends the run.
    drain_reason: str = ""
    first_steps: list[Step] = field(default_factory=list)
    # Whole files by path.
    files: dict[str, str] = field(default_factory=dict)
    removed_files: list[str] = field(default_factory=list)
    # Our blocks of dnf's version locks, by label.
    locks: dict[str, str] = field(default_factory=dict)
    packages: Transaction = field(default_factory=Transaction)
    steps: list[Step] = field(default_factory=list)
    reloads_systemd: bool = False

    def add(self, text: str, step: Step | None = None, disturbs: bool = False) -> None:
        if (change := Change(text, disturbs)) not in self.changes:
            self.changes.append(change)
        if step and step not in self.steps:
            self.steps.append(step)

    def warn(self, topics: Mapping[str, Topic | None]) -> None:
        self.warnings += topics
        self.topics.update(topics)

    def show(self, change: FileChange) -> None:
        self.add(f"write {change.path}")
        self.diffs.append(change)

    def want_file(self, host: Host, path: str, after: str | None, is_config: bool = True) -> None:
        """None stands for no file. Only config files get a diff, and keys or our own scripts get none."""
        before = host.read(path)
        if after == (None if path in self.removed_files else self.files.get(path, before)):
            return
        if after is None:
            self.removed_files.append(path)
        else:
            self.files[path] = after
        self.add(f"{'remove' if after is None else 'write'} {path}")
        if is_config:
            self.diffs.append(FileChange(path, before, after or ""))

    def step(self, kind: type[SomeStep]) -> SomeStep | None:
        return next((step for step in self.steps if isinstance(step, kind)), None)

    @property
    def texts(self) -> list[str]:
        return [change.text for change in self.changes]

    def for_report(self, with_diffs: bool) -> dict[str, Any]:
        diffs = self.diffs if with_diffs else []
        return {"changes": [*map(asdict, self.changes)], "warnings": self.warnings, "diffs": [*map(asdict, diffs)]}

    def for_tasks(self) -> dict[str, object]:
        """What the tasks of node_common must know beforehand."""
        return {}
