"""What apt and dnf have in common: adding repositories, holds and packages to a plan, each rehearsed first."""

from __future__ import annotations

import fnmatch
import os
import re
from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass
from pathlib import Path

from . import kernel_images
from .errors import Refusal
from .plan import Plan, Transaction
from .system import System
from .versions import Version

# Upgrading one of these restarts a daemon under running work.
DAEMONS = re.compile(r"slurmd|slurm(-smd)?-slurmd|munge|docker(\.io|-ce)?|containerd(\.io)?")

# The scripts of any other package may run daemon-reload.
WITHOUT_UNITS = re.compile(
    r"linux-(headers|kbuild|(modules|objects|signatures)-nvidia)-.*|kernel.*-(devel|devel-matched|modules-extra)"
    r"|(gcc|g\+\+|cpp|libgcc|libstdc\+\+)(-.*)?|lib[at]san[0-9]+|python3-dnf-plugin-versionlock"
)


@dataclass(frozen=True)
class Installed:
    version: str
    # False after an interrupted or failed install.
    configured: bool = True
    # By someone else.
    held: bool = False

    @property
    def upstream(self) -> Version | None:
        return Version.find(self.version)


@dataclass(frozen=True)
class Offer:
    name: str
    version: str
    # Which repository has it.
    address: str
    # The dnf module streams that it belongs to, as module:stream.
    streams: tuple[str, ...] = ()
    # The least version that it takes of each dependency. Filled only on request.
    floors: tuple[tuple[str, str], ...] = ()


@dataclass(frozen=True)
class Rehearsal:
    installs: Mapping[str, str]
    removes: tuple[str, ...]


@dataclass(frozen=True)
class Repository:
    """`name` is what its maker's own instructions call it, so that following them adds no second."""

    name: str
    url: str
    key_url: str
    fingerprint: str
    proxy: str = ""
    # An rpm repository signs its packages or its index. apt always checks the index.
    signs_packages: bool = True


def base_url(url: str, variable: str) -> str:
    if "@" in url:
        raise Refusal(
            f"{variable} must hold no credentials, which would show in logs. Give them to apt or dnf in their own "
            "configuration, such as /etc/apt/auth.conf.d."
        )
    if not re.fullmatch(r"(https?://|file:/)[\w.:/~%+=-]+", url, re.ASCII):
        raise Refusal(f"{variable} must be a plain http, https or file URL, not {url[:200]!r}.")
    return url.rstrip("/")


def matches(name: str, patterns: Iterable[str]) -> bool:
    return any(fnmatch.fnmatchcase(name, pattern) for pattern in patterns)


class PrivateIndex:
    """A copy of the package manager's files, in which a plan is tried. It costs nothing until it is first asked."""

    def __init__(self, scratch: Path) -> None:
        self._root = scratch
        self._staged: dict[str, str] = {}
        self._copied = self._fresh = False
        self.complaints = ""

    def _copy_of(self, path: str) -> Path:
        return self._root / path.lstrip("/")

    def stage(self, path: str, text: str) -> None:
        """Go on as if this file were written."""
        self._staged[path] = text


class Packages(ABC):
    """A host's package manager. Nothing here changes the host, and a converged host never reads a repository."""

    tool: str
    unhold: str
    _index: PrivateIndex

    def __init__(self, system: System, installed: Mapping[str, Installed]) -> None:
        self.system, self.installed = system, installed
        # Versions by name, once all that has been planned is done.
        self.coming = {name: package.version for name, package in installed.items()}

    def has(self, name: str) -> bool:
        return name in self.installed and self.installed[name].configured

    @property
    def complaints(self) -> str:
        """About repositories that could not be read, for the end of a refusal."""
        return self._index.complaints

    def _want(self, plan: Plan, path: str, text: str | None) -> None:
        plan.want_file(path, text)
        self._index.stage(path, text or "")

    @abstractmethod
    def offers(self, patterns: Sequence[str], with_floors: bool = False) -> list[Offer]:
        """What can be downloaded under these names, newest first. A virtual package has no offer."""

    @abstractmethod
    def fetch(self, targets: Mapping[tuple[str, str], Path]) -> None:
        """Downloads and verifies each name and version. A target appears whole or not at all."""

    @abstractmethod
    def add_repository(self, plan: Plan, repository: Repository) -> str:
        """Unless the host has it. Returns the address of its offers."""

    @abstractmethod
    def pinned(
        self, plan: Plan, label: str, patterns: Sequence[str], version: Version
    ) -> AbstractContextManager[object]:
        """Keeps the packages that exist at this upstream version there, in the installs within and from then on."""

    @abstractmethod
    def hold(self, plan: Plan, label: str, versions: Collection[tuple[str, str]]) -> None:
        """Keeps these names at these versions, in place of whatever was pinned or held under this label."""

    @abstractmethod
    def lift(self, label: str) -> None:
        """Rehearse from now on as if nothing were held under this label."""

    @abstractmethod
    def _rehearse(self, plan: Plan, transaction: Transaction) -> Rehearsal: ...

    @contextmanager
    def holding(self, plan: Plan, label: str, chosen: Callable[[str, str], bool]) -> Iterator[None]:
        """Holds the chosen packages at the versions that the installs within leave."""
        self.lift(label)
        yield
        self.hold(plan, label, [package for package in self.coming.items() if chosen(*package)])

    def _new_kernels(self, rehearsal: Rehearsal) -> list[str]:
        installed = {name: package.version for name, package in self.installed.items()}
        return kernel_images.new_ones(rehearsal.installs, installed, os.uname().release)

    def brings_kernel(self, transaction: Transaction) -> bool:
        return bool(transaction and self._new_kernels(self._rehearse(Plan(), transaction)))

    def _check(self, rehearsal: Rehearsal, ours: Callable[[str], bool]) -> None:
        touched = [name for name in (*rehearsal.installs, *rehearsal.removes) if name in self.installed]
        if held := [name for name in touched if self.installed[name].held]:
            raise Refusal(f"Someone holds {', '.join(held)}. If that may end, run `{self.unhold} {' '.join(held)}`.")
        if lost := [name for name in rehearsal.removes if not ours(name)]:
            raise Refusal(f"{self.tool} would remove {', '.join(lost)}. If that is intended, remove them first.")
        if restarted := [name for name in touched if DAEMONS.fullmatch(name)]:
            raise Refusal(
                f"{self.tool} would upgrade and restart {', '.join(restarted)}. Do that first, while the host is idle."
            )
        if kernels := self._new_kernels(rehearsal):
            raise Refusal(
                f"{self.tool} would install a kernel that nobody asked for, as a dependency: {', '.join(kernels)}. "
                "The next boot would start it. Update the kernel yourself and reboot first, or add a repository "
                "that still has the packages of the installed kernel."
            )

    def install(self, plan: Plan, transaction: Transaction, ours: Callable[[str], bool] = lambda _: False) -> Rehearsal:
        """`ours` tells which packages may be removed on the way."""
        if not transaction:
            return Rehearsal({}, ())
        rehearsal = self._rehearse(plan, transaction)
        self._check(rehearsal, ours)
        self.coming = {name: self.coming[name] for name in self.coming if name not in rehearsal.removes}
        self.coming.update(rehearsal.installs)
        plan.packages.add(transaction)
        touched = (*rehearsal.installs, *rehearsal.removes)
        plan.reloads_systemd |= not all(map(WITHOUT_UNITS.fullmatch, touched))
        for module, stream in transaction.streams.items():
            plan.changes.append(f"reset the module {module}" + (f" and enable its stream {stream}" if stream else ""))
        if transaction.install:
            plan.changes.append(f"install {', '.join(specs(transaction.install))}")
        if dependencies := _dependencies(rehearsal, transaction):
            plan.changes.append(f"install as dependencies {', '.join(specs(dependencies))}")
        if rehearsal.removes:
            plan.changes.append(f"remove {', '.join(rehearsal.removes)}")
        return rehearsal


def _dependencies(rehearsal: Rehearsal, transaction: Transaction) -> dict[str, str]:
    # One kernel's rpm is asked for as name-version.
    return {
        name: version
        for name, version in sorted(rehearsal.installs.items())
        if name not in transaction.install and f"{name}-{version}" not in transaction.install
    }


def specs(versions: Mapping[str, str]) -> list[str]:
    return [f"{name}={version}" if version else name for name, version in versions.items()]


def any_version(names: Iterable[str]) -> Transaction:
    return Transaction(dict.fromkeys(names, ""))
