"""Plans with apt: sources, pins and installs, each tried in the private index first."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from urllib.parse import urlsplit

from . import apt_sources, dpkg, files, openpgp
from .apt_index import Index
from .errors import Refusal
from .packages import Offer, Packages, Rehearsal, Repository, matches
from .plan import Plan, Transaction
from .system import System
from .versions import Version

SOURCES = "/etc/apt/sources.list.d"


def pin_file(label: str) -> str:
    # The first file that matches a version sets its priority.
    return f"/etc/apt/preferences.d/00-gpufleet-{label}.pref"


def _pins(versions: Collection[tuple[str, str]]) -> str | None:
    # Above 1000 apt also goes back to the version.
    stanzas = [f"Package: {name}\nPin: version {version}\nPin-Priority: 1001\n" for name, version in sorted(versions)]
    return f"{files.MANAGED}\n" + "\n".join(stanzas) if stanzas else None


class Apt(Packages):
    tool, unhold = "apt", "apt-mark unhold"
    _index: Index

    def __init__(self, system: System, scratch: Path) -> None:
        super().__init__(system, dpkg.installed(system.architecture))
        self._index = Index(scratch)

    def offers(self, patterns: Sequence[str], with_floors: bool = False) -> list[Offer]:
        names = [name for name in (*self._index.names(), *self.installed) if matches(name, patterns)]
        return self._index.offers(names, with_floors)

    def fetch(self, targets: Mapping[tuple[str, str], Path]) -> None:
        for (name, version), target in targets.items():
            self._index.fetch(f"{name}={version}", target)

    def _sources(self, but: str) -> list[apt_sources.Source]:
        paths = [Path("/etc/apt/sources.list"), *Path(SOURCES).glob("*.list"), *Path(SOURCES).glob("*.sources")]
        texts = {
            str(path): files.peek(path).replace("$(ARCH)", self.system.architecture)
            for path in paths
            if str(path) != but
        }
        return [source for name in sorted(texts) for source in apt_sources.parse(name, texts[name])]

    def _use_proxy(self, plan: Plan, repository: Repository) -> None:
        host, proxy = urlsplit(repository.url).hostname, repository.proxy
        lines = "".join(f'Acquire::{scheme}::Proxy::{host} "{proxy}";\n' for scheme in ("http", "https"))
        path = f"/etc/apt/apt.conf.d/gpufleet-{repository.name}-proxy.conf"
        self._want(plan, path, f"{files.MANAGED}\n{lines}" if proxy and host else None)

    def add_repository(self, plan: Plan, repository: Repository) -> str:
        """A flat repository."""
        address, path = apt_sources.address(repository.url), f"{SOURCES}/{repository.name}.list"
        if (text := files.peek(path)) and not text.startswith(files.MANAGED):
            path = f"{SOURCES}/gpufleet-{repository.name}.list"
        theirs = [source for source in self._sources(but=path) if source.place[0] == address]
        if any(source.trusted.lower() in ("yes", "true", "1") for source in theirs):
            raise Refusal(f"apt has {repository.url} with trusted=yes, which checks no signature. Remove that entry.")
        self._use_proxy(plan, repository)
        if not theirs:
            keyring = f"/etc/apt/keyrings/gpufleet-{repository.name}.asc"
            key = openpgp.verified(self._index.download(repository.key_url), repository.fingerprint, repository.key_url)
            self._want(plan, keyring, key)
            self._want(plan, path, f"{files.MANAGED}\ndeb [signed-by={keyring}] {repository.url}/ /\n")
        return address

    def add_components(self, plan: Plan, components: Sequence[str]) -> set[str]:
        """To the system's own sources, whose addresses it returns."""
        path, places = f"{SOURCES}/gpufleet-{self.system.distro}-components.sources", self._index.distro_places()
        added = apt_sources.parse(path, plan.files.get(path) or files.peek(path))
        wanted = dict.fromkeys([*(name for source in added for name in source.components), *components])
        if text := apt_sources.missing_components(self._sources(but=path), places, wanted):
            self._want(plan, path, text)
        return {address for address, _ in places}

    @contextmanager
    def pinned(self, plan: Plan, label: str, patterns: Sequence[str], version: Version) -> Iterator[None]:
        self._want(plan, pin_file(label), _pins([(" ".join(patterns), f"{version}-*")]))
        yield

    def hold(self, plan: Plan, label: str, versions: Collection[tuple[str, str]]) -> None:
        self._want(plan, pin_file(label), _pins(versions))

    def lift(self, label: str) -> None:
        self._index.stage(pin_file(label), "")

    def _rehearse(self, plan: Plan, transaction: Transaction) -> Rehearsal:
        return self._index.rehearse(dpkg.arguments(transaction))
