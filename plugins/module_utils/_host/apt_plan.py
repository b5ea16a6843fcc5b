"""Adds repositories, pins and packages to a plan, each tried in the private index first."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from . import apt_sources, files, openpgp
from .apt_index import Index, Rehearsal
from .dpkg import Installed
from .errors import Refusal
from .plan import Plan
from .system import System
from .versions import Version

SOURCES = "/etc/apt/sources.list.d"
COMPONENTS_FILE = f"{SOURCES}/gpufleet-debian-components.sources"
# Upgrading one of these restarts a daemon under running work.
DAEMONS = re.compile(r"slurmd|slurm-smd-slurmd|munge|docker\.io|docker-ce|containerd(\.io)?")


@dataclass(frozen=True)
class Repository:
    """A flat repository. `name` is what NVIDIA's own instructions call its list, so following them adds no second."""

    name: str
    url: str
    key_url: str
    fingerprint: str

    @property
    def address(self) -> str:
        return apt_sources.address(self.url)


def base_url(url: str, variable: str) -> str:
    if "@" in url:
        raise Refusal(f"{variable} must hold no credentials, which would show in logs. Use /etc/apt/auth.conf.d.")
    if not re.fullmatch(r"(https?://|file:/)[\w.:/~%+=-]+", url, re.ASCII):
        raise Refusal(f"{variable} must be a plain http, https or file URL, not {url[:200]!r}.")
    return url.rstrip("/")


def check_rehearsal(rehearsal: Rehearsal, installed: Mapping[str, Installed], ours: Callable[[str], bool]) -> None:
    touched = [name for name in (*rehearsal.installs, *rehearsal.removes) if name in installed]
    if held := [name for name in touched if installed[name].held]:
        raise Refusal(f"Someone holds {', '.join(held)}. If that may end, run `apt-mark unhold {' '.join(held)}`.")
    if lost := [name for name in rehearsal.removes if not ours(name)]:
        raise Refusal(f"apt would remove {', '.join(lost)}. If that is intended, remove them first.")
    if restarted := [name for name in touched if DAEMONS.fullmatch(name)]:
        raise Refusal(f"apt would upgrade and restart {', '.join(restarted)}. Do that first, while the host is idle.")


@dataclass(frozen=True)
class Apt:
    system: System
    installed: Mapping[str, Installed]
    index: Index

    def has(self, name: str) -> bool:
        return name in self.installed and self.installed[name].configured

    def _want(self, plan: Plan, path: str, text: str) -> None:
        plan.want_file(path, files.read(path), text)
        self.index.stage({path: text})

    def _sources(self, but: str) -> list[apt_sources.Source]:
        paths = [Path("/etc/apt/sources.list"), *Path(SOURCES).glob("*.list"), *Path(SOURCES).glob("*.sources")]
        texts = {
            str(path): files.peek(path).replace("$(ARCH)", self.system.architecture)
            for path in paths
            if str(path) != but
        }
        return [source for name in sorted(texts) for source in apt_sources.parse(name, texts[name])]

    def add_repository(self, plan: Plan, repository: Repository) -> None:
        path = f"{SOURCES}/{repository.name}.list"
        if (text := files.peek(path)) and not text.startswith(files.MANAGED):
            path = f"{SOURCES}/gpufleet-{repository.name}.list"
        if any(source.place[0] == repository.address for source in self._sources(but=path)):
            return
        keyring = f"/etc/apt/keyrings/gpufleet-{repository.name}.asc"
        key = openpgp.verified(self.index.download(repository.key_url), repository.fingerprint, repository.key_url)
        self._want(plan, keyring, key)
        self._want(plan, path, f"{files.MANAGED}\ndeb [signed-by={keyring}] {repository.url}/ /\n")

    def add_components(self, plan: Plan, components: Sequence[str]) -> None:
        theirs = self._sources(but=COMPONENTS_FILE)
        if text := apt_sources.missing_components(theirs, self.index.debian_places(), components):
            self._want(plan, COMPONENTS_FILE, text)

    def pin(self, plan: Plan, name: str, patterns: Iterable[str], version: Version) -> None:
        # Above 1000 apt also goes back to the version. The first file that matches a version sets its priority.
        text = f"{files.MANAGED}\nPackage: {' '.join(patterns)}\nPin: version {version}-*\nPin-Priority: 1001\n"
        self._want(plan, f"/etc/apt/preferences.d/00-gpufleet-{name}.pref", text)

    def install(self, plan: Plan, arguments: list[str], ours: Callable[[str], bool] = lambda _: False) -> Rehearsal:
        """`ours` tells which packages may be removed on the way."""
        rehearsal = self.index.rehearse(arguments)
        check_rehearsal(rehearsal, self.installed, ours)
        plan.packages += arguments
        # Package scripts run daemon-reload.
        plan.reloads_systemd = True
        if wanted := [argument for argument in arguments if not argument.endswith("-")]:
            plan.changes.append(f"install {', '.join(wanted)}")
        if rehearsal.removes:
            plan.changes.append(f"remove {', '.join(rehearsal.removes)}")
        return rehearsal
