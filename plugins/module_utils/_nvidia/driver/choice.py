"""Chooses the driver and kernel module for some GPUs and a CUDA version."""

from __future__ import annotations

import datetime
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass, replace

from ..._host import versions
from ..._host.errors import Refusal
from ..._host.versions import Version
from .. import table
from ..gpu.hardware import Gpu

KERNEL_MODULES = (table.OPEN, table.PROPRIETARY)


@dataclass(frozen=True, order=True)
class Driver:
    # A branch, or a full version.
    version: Version
    kernel_module: str

    def __str__(self) -> str:
        return f"{self.version} ({self.kernel_module})"


@dataclass(frozen=True)
class DriverRequirements:
    gpus: tuple[Gpu, ...]
    cuda: Version | None = None
    version: Version | None = None
    kernel_module: str | None = None
    # CUDA may run through its forward-compatibility package.
    compat: bool = False

    @classmethod
    def stated(
        cls, gpus: Iterable[Gpu], cuda: object, version: object, module: object, prefix: str = ""
    ) -> DriverRequirements:
        if module not in (None, "", "auto", *KERNEL_MODULES):
            raise Refusal(f"{prefix}kernel_module must be auto, open or proprietary, not {module!r}.")
        requirements = cls(
            tuple(dict.fromkeys(gpus)),
            versions.stated(cuda, f"{prefix}cuda_version", "12.4", largest_minor=19),
            versions.stated(version, f"{prefix}version", "580", largest_minor=399),
            str(module) if module in KERNEL_MODULES else None,
        )
        if requirements.version and not 300 <= requirements.version.major <= 9999:
            raise Refusal(
                f'{prefix}version must be a driver branch or version such as "580", not {requirements.version}.'
            )
        if requirements.cuda and requirements.cuda.major > 99:
            raise Refusal(f'{prefix}cuda_version must be a CUDA version such as "12.4", not {requirements.cuda}.')
        return requirements


def cuda_floor(cuda: Version) -> Version | None:
    known = [major for major in table.CUDA_FLOOR if major <= cuda.major]
    return Version.of(table.CUDA_FLOOR[max(known)]) if known else None


def cuda_paired(cuda: Version | None) -> Version:
    known = [release for release in table.CUDA_PAIRED if cuda and release <= (*cuda.parts, 0)[:2]]
    return Version.of(table.CUDA_PAIRED[max(known)] if known else "0")


def uses_compat(requirements: DriverRequirements, driver: Driver) -> bool:
    if not requirements.compat or not requirements.cuda or driver.version.reaches(cuda_paired(requirements.cuda)):
        return False
    known = [major for major in table.COMPAT_FIRST_BRANCH if major <= requirements.cuda.major]
    return bool(known) and driver.version.major >= table.COMPAT_FIRST_BRANCH[max(known)]


def _objections(requirements: DriverRequirements, driver: Driver) -> Iterator[str]:
    branch = driver.version.major
    if requirements.version and not driver.version.within(requirements.version):
        yield f"{requirements.version} is asked for"
    if requirements.kernel_module not in (None, driver.kernel_module):
        yield f"the {requirements.kernel_module} kernel module is asked for"
    for gpu in requirements.gpus:
        family = gpu.architecture
        if requirements.cuda and family.last_cuda_major and requirements.cuda.major > family.last_cuda_major:
            yield f"CUDA {requirements.cuda} does not run on {gpu}, whose last is CUDA {family.last_cuda_major}"
        if branch < family.first_branch:
            yield f"{gpu} needs branch {family.first_branch} or later"
        if family.last_branch and branch > family.last_branch:
            yield f"the last branch for {gpu} is {family.last_branch}"
        if driver.kernel_module not in gpu.kernel_modules:
            yield f"{gpu} needs the {gpu.kernel_modules[0]} kernel module"
    floor = cuda_floor(requirements.cuda) if requirements.cuda and not uses_compat(requirements, driver) else None
    if floor and not driver.version.reaches(floor):
        yield f"CUDA {requirements.cuda} needs driver {floor} or later"
    if driver.kernel_module == table.OPEN and branch < table.FIRST_OPEN_BRANCH:
        yield f"the open kernel module exists from branch {table.FIRST_OPEN_BRANCH}"
    if driver.kernel_module == table.PROPRIETARY and branch > table.LAST_PROPRIETARY_BRANCH:
        yield f"there is no proprietary kernel module after branch {table.LAST_PROPRIETARY_BRANCH}"


def objections(requirements: DriverRequirements, driver: Driver) -> list[str]:
    """Why this driver will not do; empty if it will."""
    return list(dict.fromkeys(_objections(requirements, driver)))


def _rank(requirements: DriverRequirements, driver: Driver) -> tuple[object, ...]:
    branch, preferred = driver.version.major, table.PREFERRED_BRANCHES
    usual_module = table.OPEN if branch >= table.OPEN_IS_DEFAULT_FROM else table.PROPRIETARY
    return (
        driver.version.reaches(cuda_paired(requirements.cuda)),
        -preferred.index(branch) if branch in preferred else -len(preferred),
        branch,
        driver.kernel_module == usual_module,
        driver.version,
    )


def best(requirements: DriverRequirements, available: Iterable[Driver]) -> Driver | None:
    fitting = [driver for driver in available if not objections(requirements, driver)]
    return max(fitting, key=lambda driver: _rank(requirements, driver), default=None)


def _known(requirements: DriverRequirements) -> list[Driver]:
    branches = [requirements.version] if requirements.version else [Version.of(str(each)) for each in table.END_OF_LIFE]
    return [Driver(version, module) for version in branches for module in KERNEL_MODULES]


def _alternative(requirements: DriverRequirements) -> str:
    last_cuda = min((gpu.architecture.last_cuda_major or 99 for gpu in requirements.gpus), default=99)
    cuda = requirements.cuda
    older_cuda = Version.of(str(last_cuda)) if cuda and cuda.major > last_cuda else cuda
    free = replace(requirements, version=None, kernel_module=None)
    one_dropped = (replace(requirements, kernel_module=None), replace(requirements, version=None))
    for easier in (*one_dropped, free, replace(free, cuda=older_cuda)):
        if driver := best(easier, _known(easier)):
            with_cuda = f" and CUDA {easier.cuda}" if easier.cuda != requirements.cuda else ""
            return f"Driver {driver.version} with the {driver.kernel_module} kernel module{with_cuda} would work."
    return "No one driver runs all these GPUs: put them in separate hosts."


def choose(requirements: DriverRequirements) -> Driver:
    """The best branch that NVIDIA makes, whatever a repository has."""
    if driver := best(requirements, _known(requirements)):
        return driver
    as_asked = [driver for driver in _known(requirements) if requirements.kernel_module in (None, driver.kernel_module)]
    nearest = min(as_asked, key=lambda driver: (len(objections(requirements, driver)), -driver.version.major))
    # With the module left open, both have to be ruled out.
    both = [driver for driver in as_asked if driver.version == nearest.version]
    causes = [cause for driver in both for cause in objections(requirements, driver)]
    either_way = [cause for cause in objections(requirements, nearest) if causes.count(cause) > 1]
    raise Refusal(f"No driver fits: {'; '.join(either_way or dict.fromkeys(causes))}. {_alternative(requirements)}")


def choose_among(
    requirements: DriverRequirements, available: Collection[Driver], where: str, former: Driver | None = None
) -> Driver:
    """A new kernel module does not bring a new version with it, nor a patch release a new kernel module."""
    ideal = choose(requirements)
    same_version = [driver for driver in available if former and driver.version == former.version]
    if driver := best(requirements, same_version) or best(requirements, available):
        if former and former.version.major == driver.version.major:
            same_module = replace(driver, kernel_module=former.kernel_module)
            return same_module if same_module in available and not objections(requirements, same_module) else driver
        return driver
    usable = sorted(driver for driver in available if not objections(replace(requirements, version=None), driver))
    listed = ", ".join(dict.fromkeys(str(driver.version) for driver in usable or sorted(available))) or "no driver"
    if usable:
        raise Refusal(f"Driver {requirements.version} is not in {where}. For this host it has: {listed}.")
    raise Refusal(f"No driver in {where} fits this host and request, as {ideal} would. It has: {listed}.")


def reasons(requirements: DriverRequirements, driver: Driver) -> list[str]:
    branch, cuda, found = driver.version.major, requirements.cuda, []
    if requirements.version:
        found.append(f"Driver {requirements.version} was asked for.")
    elif branch in table.LONG_SUPPORT:
        found.append(
            f"{branch} is the most established branch that fits and has long support (to {table.END_OF_LIFE[branch]})."
        )
    if cuda and (floor := cuda_floor(cuda)):
        found.append(f"CUDA {cuda} needs driver {floor} or later, and came with {cuda_paired(cuda)}.")
    for gpu in requirements.gpus:
        if gpu.architecture.last_branch:
            found.append(f"The last branch for {gpu} is {gpu.architecture.last_branch}.")
        if len(gpu.kernel_modules) == 1:
            found.append(f"{gpu} needs the {driver.kernel_module} kernel module.")
    if requirements.kernel_module:
        found.append(f"The {requirements.kernel_module} kernel module was asked for.")
    elif all(len(gpu.kernel_modules) > 1 for gpu in requirements.gpus):
        found.append(f"These GPUs run with either kernel module, and {driver.kernel_module} is chosen on {branch}.")
    return found


def warnings(requirements: DriverRequirements, driver: Driver, today: datetime.date) -> list[str]:
    branch, cuda = driver.version.major, requirements.cuda
    found = [gpu.warning for gpu in requirements.gpus if gpu.warning]
    end = table.END_OF_LIFE.get(branch)
    if branch > max(table.END_OF_LIFE):
        found.append(f"Branch {branch} is newer than this collection's table; the newest known rules are used.")
    elif not end:
        found.append(f"Branch {branch} has no long support, and may get no more security fixes.")
    elif end < f"{today:%Y-%m}":
        found.append(f"Branch {branch} reached its end of life in {end}, and gets no security fixes.")
    if not cuda:
        return found
    if cuda.parts[:2] > max(table.CUDA_PAIRED):
        found.append(f"CUDA {cuda} is newer than this collection's table; the newest known rules are used.")
    if not driver.version.reaches(paired := cuda_paired(cuda)) and not uses_compat(requirements, driver):
        found.append(
            f"CUDA {cuda} came with driver {paired}. It runs on {driver.version}, "
            "but its newest features and PTX compilation may fail."
        )
    for gpu in requirements.gpus:
        if not cuda.reaches(Version.of(gpu.architecture.first_cuda)):
            found.append(f"{gpu} needs CUDA {gpu.architecture.first_cuda}; code from {cuda} runs only as PTX.")
    return found
