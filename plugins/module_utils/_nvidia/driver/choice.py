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
        need = cls(
            tuple(dict.fromkeys(gpus)),
            versions.stated(cuda, f"{prefix}cuda_version", "12.4", largest_minor=19),
            versions.stated(version, f"{prefix}version", "580", largest_minor=399),
            str(module) if module in KERNEL_MODULES else None,
        )
        if need.version and not 300 <= need.version.major <= 9999:
            raise Refusal(f'{prefix}version must be a driver branch or version such as "580", not {need.version}.')
        if need.cuda and need.cuda.major > 99:
            raise Refusal(f'{prefix}cuda_version must be a CUDA version such as "12.4", not {need.cuda}.')
        return need


def cuda_floor(cuda: Version) -> Version | None:
    known = [major for major in table.CUDA_FLOOR if major <= cuda.major]
    return Version.of(table.CUDA_FLOOR[max(known)]) if known else None


def cuda_paired(cuda: Version | None) -> Version:
    known = [release for release in table.CUDA_PAIRED if cuda and release <= (*cuda.parts, 0)[:2]]
    return Version.of(table.CUDA_PAIRED[max(known)] if known else "0")


def uses_compat(need: DriverRequirements, driver: Driver) -> bool:
    if not need.compat or not need.cuda or driver.version.reaches(cuda_paired(need.cuda)):
        return False
    known = [major for major in table.COMPAT_FIRST_BRANCH if major <= need.cuda.major]
    return bool(known) and driver.version.major >= table.COMPAT_FIRST_BRANCH[max(known)]


def _objections(need: DriverRequirements, driver: Driver) -> Iterator[str]:
    branch = driver.version.major
    if need.version and not driver.version.within(need.version):
        yield f"{need.version} is asked for"
    if need.kernel_module not in (None, driver.kernel_module):
        yield f"the {need.kernel_module} kernel module is asked for"
    for gpu in need.gpus:
        family = gpu.architecture
        if need.cuda and family.last_cuda_major and need.cuda.major > family.last_cuda_major:
            yield f"CUDA {need.cuda} does not run on {gpu}, whose last is CUDA {family.last_cuda_major}"
        if branch < family.first_branch:
            yield f"{gpu} needs branch {family.first_branch} or later"
        if family.last_branch and branch > family.last_branch:
            yield f"the last branch for {gpu} is {family.last_branch}"
        if driver.kernel_module not in gpu.kernel_modules:
            yield f"{gpu} needs the {gpu.kernel_modules[0]} kernel module"
    floor = cuda_floor(need.cuda) if need.cuda and not uses_compat(need, driver) else None
    if floor and not driver.version.reaches(floor):
        yield f"CUDA {need.cuda} needs driver {floor} or later"
    if driver.kernel_module == table.OPEN and branch < table.FIRST_OPEN_BRANCH:
        yield f"the open kernel module exists from branch {table.FIRST_OPEN_BRANCH}"
    if driver.kernel_module == table.PROPRIETARY and branch > table.LAST_PROPRIETARY_BRANCH:
        yield f"there is no proprietary kernel module after branch {table.LAST_PROPRIETARY_BRANCH}"


def objections(need: DriverRequirements, driver: Driver) -> list[str]:
    """Why this driver will not do; empty if it will."""
    return list(dict.fromkeys(_objections(need, driver)))


def _rank(need: DriverRequirements, driver: Driver) -> tuple[object, ...]:
    branch, preferred = driver.version.major, table.PREFERRED_BRANCHES
    usual_module = table.OPEN if branch >= table.OPEN_IS_DEFAULT_FROM else table.PROPRIETARY
    return (
        driver.version.reaches(cuda_paired(need.cuda)),
        -preferred.index(branch) if branch in preferred else -len(preferred),
        branch,
        driver.kernel_module == usual_module,
        driver.version,
    )


def best(need: DriverRequirements, offered: Iterable[Driver]) -> Driver | None:
    fitting = [driver for driver in offered if not objections(need, driver)]
    return max(fitting, key=lambda driver: _rank(need, driver), default=None)


def _known(need: DriverRequirements) -> list[Driver]:
    branches = [need.version] if need.version else [Version.of(str(branch)) for branch in table.END_OF_LIFE]
    return [Driver(version, module) for version in branches for module in KERNEL_MODULES]


def _way_out(need: DriverRequirements) -> str:
    last_cuda = min((gpu.architecture.last_cuda_major or 99 for gpu in need.gpus), default=99)
    older_cuda = Version.of(str(last_cuda)) if need.cuda and need.cuda.major > last_cuda else need.cuda
    free = replace(need, version=None, kernel_module=None)
    for easier in (
        replace(need, kernel_module=None),
        replace(need, version=None),
        free,
        replace(free, cuda=older_cuda),
    ):
        if driver := best(easier, _known(easier)):
            with_cuda = f" and CUDA {easier.cuda}" if easier.cuda != need.cuda else ""
            return f"Driver {driver.version} with the {driver.kernel_module} kernel module{with_cuda} would work."
    return "No one driver runs all these GPUs: put them in separate hosts."


def choose(need: DriverRequirements) -> Driver:
    """The best branch that NVIDIA makes, whatever a repository offers."""
    if driver := best(need, _known(need)):
        return driver
    as_asked = [driver for driver in _known(need) if need.kernel_module in (None, driver.kernel_module)]
    nearest = min(as_asked, key=lambda driver: (len(objections(need, driver)), -driver.version.major))
    # With the module left open, both have to be ruled out.
    causes = [cause for driver in as_asked if driver.version == nearest.version for cause in objections(need, driver)]
    either_way = [cause for cause in objections(need, nearest) if causes.count(cause) > 1]
    raise Refusal(f"No driver fits: {'; '.join(either_way or dict.fromkeys(causes))}. {_way_out(need)}")


def choose_among(
    need: DriverRequirements, offered: Collection[Driver], where: str, former: Driver | None = None
) -> Driver:
    """A new kernel module does not bring a new version with it, nor a patch release a new kernel module."""
    ideal = choose(need)
    same_version = [driver for driver in offered if former and driver.version == former.version]
    if driver := best(need, same_version) or best(need, offered):
        if former and former.version.major == driver.version.major:
            same_module = replace(driver, kernel_module=former.kernel_module)
            return same_module if same_module in offered and not objections(need, same_module) else driver
        return driver
    usable = sorted(driver for driver in offered if not objections(replace(need, version=None), driver))
    listed = ", ".join(dict.fromkeys(str(driver.version) for driver in usable or sorted(offered))) or "no driver"
    if usable:
        raise Refusal(f"Driver {need.version} is not in {where}. For this host it has: {listed}.")
    raise Refusal(f"No driver in {where} fits this host and request, as {ideal} would. It has: {listed}.")


def reasons(need: DriverRequirements, driver: Driver) -> list[str]:
    branch, found = driver.version.major, []
    if need.version:
        found.append(f"Driver {need.version} was asked for.")
    elif branch in table.LONG_SUPPORT:
        found.append(
            f"{branch} is the most proven branch that fits and has long support (to {table.END_OF_LIFE[branch]})."
        )
    if need.cuda and (floor := cuda_floor(need.cuda)):
        found.append(f"CUDA {need.cuda} needs driver {floor} or later, and came with {cuda_paired(need.cuda)}.")
    for gpu in need.gpus:
        if gpu.architecture.last_branch:
            found.append(f"The last branch for {gpu} is {gpu.architecture.last_branch}.")
        if len(gpu.kernel_modules) == 1:
            found.append(f"{gpu} needs the {driver.kernel_module} kernel module.")
    if need.kernel_module:
        found.append(f"The {need.kernel_module} kernel module was asked for.")
    elif all(len(gpu.kernel_modules) > 1 for gpu in need.gpus):
        found.append(f"These GPUs run with either kernel module, and {driver.kernel_module} is chosen on {branch}.")
    return found


def warnings(need: DriverRequirements, driver: Driver, today: datetime.date) -> list[str]:
    branch = driver.version.major
    found = [gpu.warning for gpu in need.gpus if gpu.warning]
    end = table.END_OF_LIFE.get(branch)
    if branch > max(table.END_OF_LIFE):
        found.append(f"Branch {branch} is newer than this collection's table; the newest known rules are used.")
    elif not end:
        found.append(f"Branch {branch} has no long support, and may get no more security fixes.")
    elif end < f"{today:%Y-%m}":
        found.append(f"Branch {branch} reached its end of life in {end}, and gets no security fixes.")
    if not need.cuda:
        return found
    if need.cuda.parts[:2] > max(table.CUDA_PAIRED):
        found.append(f"CUDA {need.cuda} is newer than this collection's table; the newest known rules are used.")
    if not driver.version.reaches(paired := cuda_paired(need.cuda)) and not uses_compat(need, driver):
        found.append(
            f"CUDA {need.cuda} came with driver {paired}. It runs on {driver.version}, "
            "but its newest features and PTX compilation may fail."
        )
    for gpu in need.gpus:
        if not need.cuda.reaches(Version.of(gpu.architecture.first_cuda)):
            found.append(f"{gpu} needs CUDA {gpu.architecture.first_cuda}; code from {need.cuda} runs only as PTX.")
    return found
