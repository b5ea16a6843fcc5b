"""Ubuntu's signed, prebuilt kernel modules: one package for each driver and kernel, in place of DKMS.

The driver is chosen as for DKMS. Only the DKMS packages that have prebuilt modules are candidates, and the
transaction is then rewritten.
"""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

from ..._host.plan import Transaction
from ..._host.versions import Version
from ..._packages.packages import Candidate, Installed, matches
from . import driver_packages
from .driver_packages import PREBUILT, PREBUILT_PARTS


def patterns(kernels: Iterable[str]) -> list[str]:
    return [f"linux-modules-nvidia-*-{kernel}" for kernel in kernels]


def _name(dkms_name: str, kernel: str) -> str:
    """`kernel` is a release, or for the metapackage a flavour such as aws."""
    return f"{dkms_name.replace('nvidia-dkms', 'linux-modules-nvidia')}-{kernel}"


@dataclass(frozen=True)
class Modules:
    """Prebuilt packages in a repository, newest first and with their dependencies' versions."""

    candidates: Sequence[Candidate]

    def find(self, dkms_name: str, version: str, release: str) -> Candidate | None:
        name, wanted = _name(dkms_name, release), Version.find(version)
        return next((each for each in self.candidates if each.name == name and _driver_version(each) == wanted), None)

    def narrow(self, candidates: Sequence[Candidate], releases: Sequence[str]) -> list[Candidate]:
        """Leaves out the DKMS packages whose module is not prebuilt for all these kernels."""
        return [
            candidate
            for candidate in candidates
            if not driver_packages.MODULE.fullmatch(candidate.name)
            or all(self.find(candidate.name, candidate.version, release) for release in releases)
        ]

    def packages(
        self, dkms_name: str, version: str, releases: Iterable[str], flavours: Iterable[str]
    ) -> dict[str, str]:
        """Versions by name, for those of these kernels that have such a module."""
        modules = [found for release in releases if (found := self.find(dkms_name, version, release))]
        chosen = {module.name: module.version for module in modules}
        # apt would take the newest of these parts, and then find that it does not match.
        chosen |= {name: at for module in modules for name, at in module.min_versions if PREBUILT_PARTS.fullmatch(name)}
        metapackages = {_name(dkms_name, flavour) for flavour in flavours}
        for candidate in self.candidates:
            # Any other version of a metapackage would bring another kernel.
            if candidate.name in metapackages and set(candidate.min_versions) & set(chosen.items()):
                chosen.setdefault(candidate.name, candidate.version)
        return chosen


def _driver_version(candidate: Candidate) -> Version | None:
    """The package's own version is the kernel's."""
    min_versions = (at for name, at in candidate.min_versions if name.startswith("nvidia-kernel-common"))
    return Version.find(next(min_versions, ""))


def in_use(installed: Mapping[str, Installed]) -> bool:
    """Where a DKMS package is installed too, its module is the one that loads."""
    return any(map(PREBUILT.fullmatch, installed)) and not driver_packages.has_dkms_package(installed)


def rewrite(
    transaction: Transaction, installed: Mapping[str, Installed], modules: Mapping[str, str], replaces: bool
) -> Transaction:
    """Installs these prebuilt packages and no DKMS package. A driver that `replaces` another ends all its modules."""
    is_dkms = driver_packages.MODULE.fullmatch
    install = {name: version for name, version in transaction.install.items() if not is_dkms(name)}
    former = [name for name in installed if replaces and (is_dkms(name) or PREBUILT_PARTS.fullmatch(name))]
    remove = dict.fromkeys(name for name in (*transaction.remove, *former) if name in installed and name not in modules)
    return Transaction({**modules, **install}, list(remove))


def releases_in(transaction: Transaction, releases: Iterable[str]) -> list[str]:
    """Those of these kernels that the transaction gives a module."""
    return [each for each in releases if any(matches(name, patterns([each])) for name in transaction.install)]
