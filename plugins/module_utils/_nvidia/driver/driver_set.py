"""Decides the driver's packages: keep a driver that fits, or choose one whose complete set is available."""

from __future__ import annotations

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field

from ..._host.errors import Refusal
from ..._host.plan import Transaction
from ..._host.versions import Version
from ..._packages.packages import Candidate, Installed
from .. import table
from ..gpu import fabric
from . import choice, driver_packages
from .choice import Driver, DriverRequirements
from .driver_packages import PERSISTENCE, UserSpace

MODULE = "nvidia-driver"


@dataclass(frozen=True)
class PackageState:
    installed: Mapping[str, Installed]
    loaded: Driver | None = None
    fabrics: frozenset[str] = frozenset()
    lacks_persistence: bool = False
    # The enabled stream of dnf's module.
    stream: str = ""
    # No GPU is a desktop or workstation card.
    data_centre: bool = False


@dataclass(frozen=True)
class Decision:
    driver: Driver
    transaction: Transaction = field(default_factory=Transaction)
    # Empty if the driver is the installed one.
    reasons: Sequence[str] = ()

    @property
    def installs_module(self) -> bool:
        kinds = (driver_packages.MODULE, driver_packages.PREBUILT)
        return any(kind.fullmatch(name) for kind in kinds for name in self.transaction.install)


class _Selection:
    """What a repository has for one driver on one host."""

    def __init__(self, state: PackageState, driver: Driver, aligned: Mapping[str, Candidate], others: set[str]) -> None:
        self.state, self.driver, self.aligned, self.others = state, driver, aligned, others
        self.available = {name: candidate.version for name, candidate in aligned.items()}
        self.missing: list[str] = []

    def _first(self, names: Sequence[str], title: str) -> list[str]:
        found = [name for name in names if name in self.available][:1]
        if not found:
            self.missing.append(title)
        return found

    def _unaligned(self, name: str) -> dict[str, str]:
        if name not in self.others:
            self.missing.append(name)
        return {name: ""}

    def _add_fabric(self, result: Transaction, parts: Sequence[fabric.Part]) -> None:
        wanted = result.install

        def named(kind: re.Pattern[str]) -> list[str]:
            """Around a rename a repository has both names, and they may conflict."""
            return sorted(filter(kind.fullmatch, self.available), key=lambda name: (name not in wanted, len(name)))

        for part in parts:
            for name in self._first(named(part.names), f"{part.title} at exactly {self.driver.version}"):
                wanted[name] = self.available[name]
                if name.startswith("lib"):
                    wanted |= self._unaligned(part.program)
                elif part.program in self.state.installed:
                    result.remove.append(part.program)
        if fabric.MANAGER in parts:
            wanted |= {name: self.available[name] for kind in fabric.SWITCH_LIBRARIES for name in named(kind)[:1]}
        if _lacks_nvlsm(self.state):
            wanted |= self._unaligned("nvlsm")

    def _stream(self) -> dict[str, str]:
        # A stream lists all of its branch's packages, but of the kernel module's only the newest.
        streams = {stream for candidate in self.aligned.values() for stream in candidate.streams}
        wanted = next((each for each in _streams_for(self.driver) if f"{MODULE}:{each}" in streams), "")
        return {MODULE: wanted} if wanted != self.state.stream else {}

    def transaction(self) -> Transaction:
        """Fills `missing` with whatever the repository lacks."""
        state, driver = self.state, self.driver
        module = driver_packages.module_package(self.available, driver, state.installed)
        if not module:
            self.missing.append("the kernel module")
            return Transaction()
        user_space = UserSpace.of(module, self.available[module], driver)
        if driver_packages.is_complete(state.installed, driver):
            result, parts = Transaction(), _lacking_parts(state, driver)
        else:
            wanted = [module, *(name for group in user_space.needed for name in self._first(group, group[-1]))]
            wanted += [name for name in user_space.usual if name in self.available]
            result = driver_packages.move(state.installed, self.available, driver, wanted)
            # What the site has installed moves along, whether or not we see a use for it.
            had = [part for part in (fabric.MANAGER, fabric.IMEX) if any(map(part.names.fullmatch, state.installed))]
            parts = list(dict.fromkeys([*fabric.parts(state.fabrics), *had]))
        self._add_fabric(result, parts)
        # On Ubuntu the daemon leaves with this package, whose successor has it only before 580.
        if state.lacks_persistence or any(name.startswith("nvidia-compute-utils") for name in result.remove):
            if name := next((name for name in user_space.persistence if name in self.available), None):
                result.install[name] = self.available[name]
            elif PERSISTENCE in self.others and "kernel" in module:
                result.install[PERSISTENCE] = ""
        result.remove = [name for name in result.remove if name not in result.install]
        result.streams = self._stream()
        if module.startswith("kmod-"):
            result.hotfixes = sorted({candidate.address for candidate in self.aligned.values()})
        return result


def _streams_for(driver: Driver) -> tuple[str, str]:
    if driver.kernel_module == table.OPEN:
        return f"{driver.version.major}-open", "open-dkms"
    return f"{driver.version.major}-dkms", "latest-dkms"


def _lacking_parts(state: PackageState, driver: Driver) -> list[fabric.Part]:
    parts = fabric.parts(state.fabrics)
    return [part for part in parts if not driver_packages.has(state.installed, part.names, driver.version)]


def _lacks_nvlsm(state: PackageState) -> bool:
    return table.NVLINK5 in state.fabrics and "nvlsm" not in state.installed


def _lacks_packages(state: PackageState, driver: Driver) -> bool:
    complete = driver_packages.is_complete(state.installed, driver)
    return not complete or bool(_lacking_parts(state, driver)) or _lacks_nvlsm(state)


def _selections(
    state: PackageState, candidates: Sequence[Candidate], drivers: set[Driver]
) -> dict[Driver, tuple[Transaction, str]]:
    """For each driver its transaction, and what the repository lacks for it."""
    versions, names = driver_packages.by_version(candidates), {candidate.name for candidate in candidates}
    selections = [_Selection(state, driver, versions.get(driver.version, {}), names) for driver in drivers]
    return {selection.driver: (selection.transaction(), ", ".join(selection.missing)) for selection in selections}


def _complete(selections: Mapping[Driver, tuple[Transaction, str]]) -> set[Driver]:
    return {driver for driver, (_transaction, missing) in selections.items() if not missing}


def _drivers_in(candidates: Sequence[Candidate]) -> set[Driver]:
    return {driver for each in candidates if (driver := driver_packages.driver_of(each.name, each.version))}


def _of_one_flavour(
    requirements: DriverRequirements, state: PackageState, candidates: Sequence[Candidate]
) -> Sequence[Candidate]:
    """Leaves out Ubuntu's other flavour, unless only that one meets the request."""
    server = driver_packages.wants_server(state.installed, state.data_centre)
    if server is None or not any("-server" in candidate.name for candidate in candidates):
        return candidates
    same = [
        each for each in candidates if not each.name.startswith("nvidia-dkms") or ("-server" in each.name) == server
    ]
    return same if choice.best(requirements, _complete(_selections(state, same, _drivers_in(same)))) else candidates


def decide(
    requirements: DriverRequirements,
    state: PackageState,
    candidates: Callable[[Version | None], Sequence[Candidate]],
    where: str,
) -> Decision:
    """`candidates` reads a repository, and may be told which version is looked for."""
    drivers = driver_packages.installed_drivers(state.installed)
    fitting = [driver for driver in drivers if not choice.objections(requirements, driver)]
    kept, reasons = state.loaded if state.loaded in fitting else max(fitting, default=None), []
    if kept:
        lacking = _lacks_packages(state, kept)
        if not lacking and not state.lacks_persistence and state.stream in ("", *_streams_for(kept)):
            return Decision(kept)
        transaction, missing = _selections(state, candidates(kept.version), {kept})[kept]
        if not missing or not lacking:
            return Decision(kept, transaction)
        reasons.append(f"For the installed {kept}, {where} lacks {missing}.")
    # What no driver can do is refused without asking a repository.
    choice.choose(requirements)
    listed = _of_one_flavour(requirements, state, candidates(None))
    available = _drivers_in(listed)
    selections = _selections(state, listed, available)
    complete = _complete(selections)
    former = max(drivers, default=None)
    choices = complete if choice.best(requirements, complete) else available
    driver = choice.choose_among(requirements, choices, where, former)
    transaction, missing = selections[driver]
    if missing:
        raise Refusal(f"This host needs {missing} for driver {driver}, which {where} lacks. Choose another version.")
    return Decision(driver, transaction, reasons + choice.reasons(requirements, driver))
