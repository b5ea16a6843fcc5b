"""Plans CUDA toolkits and the forward-compatibility package. Neither may bring a driver."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import dataclass

from ..._host import files, wording
from ..._host.errors import Refusal
from ..._host.host import Host
from ..._host.plan import Plan, Step, Transaction
from ..._host.report import Report
from ..._host.versions import Version
from ..._packages.packages import Candidate, Packages
from ..driver import driver_packages
from ..driver.driver_request import RunningWork
from ..driver.driver_source import Source

LABEL = "cuda"
PROFILE = "/etc/profile.d/gpufleet-cuda.sh"
LINK = "/usr/local/cuda"


@dataclass(frozen=True)
class SetDefaultCuda(Step):
    folder: str

    def run(self, host: Host, report: Report) -> None:
        host.run("update-alternatives", "--set", "cuda", self.folder).checked()


def _suffix(release: Version) -> str:
    return f"-{release.parts[0]}-{release.parts[1]}"


def folder(release: Version) -> str:
    return f"{LINK}-{release.parts[0]}.{release.parts[1]}"


def _belongs(name: str, release: Version) -> bool:
    return bool(re.fullmatch(rf"(cuda|lib|gds).*{_suffix(release)}(-config-common)?", name))


def toolkit(candidates: Sequence[Candidate], release: Version) -> dict[str, str]:
    """One update of a toolkit. Its parts depend on "this version or later", so each is taken at that very version."""
    metapackages = [candidate for candidate in candidates if candidate.name == f"cuda-toolkit{_suffix(release)}"]
    queue = [each for each in metapackages if (at := Version.find(each.version)) and at.within(release)][:1]
    if not queue:
        listed = ", ".join(sorted({str(Version.find(candidate.version)) for candidate in metapackages}))
        raise Refusal(f"No repository has CUDA toolkit {release}.{f' They have: {listed}.' if listed else ''}")
    chosen = {queue[0].name: queue[0]}
    for candidate in queue:
        for name, text in candidate.min_versions:
            floor, former = Version.find(text), chosen.get(name)
            if not floor or (former and (Version.find(former.version) or floor) >= floor):
                continue
            named = (each for each in candidates if each.name == name)
            enough = [each for each in named if (Version.find(each.version) or floor) >= floor]
            if enough:
                chosen[name] = min(enough, key=lambda each: Version.find(each.version) or release)
                queue.append(chosen[name])
    return {name: candidate.version for name, candidate in chosen.items()}


def _has_toolkit(packages: Packages, release: Version) -> bool:
    metapackage = packages.installed.get(f"cuda-toolkit{_suffix(release)}")
    parts = [package for name, package in packages.installed.items() if _belongs(name, release)]
    if metapackage and metapackage.upstream:
        return metapackage.upstream.within(release) and all(part.configured for part in parts)
    if parts or not packages.host.exists(f"{folder(release)}/bin/nvcc"):
        return False
    stated = re.search(r'"version"\s*:\s*"([0-9.]+)"', packages.host.peek(f"{folder(release)}/version.json"))
    if len(release.parts) > 2 and not (stated and Version.of(stated[1]).within(release)):
        raise Refusal(f"{folder(release)} is another update than {release}, and not from packages. Remove it first.")
    return True


def _profile(default: Version | None, compat: Version | None) -> str | None:
    lines = [f"export CUDA_HOME={folder(default)}", 'export PATH="$CUDA_HOME/bin:$PATH"'] if default else []
    if compat:
        lines.append(f'export LD_LIBRARY_PATH="{folder(compat)}/compat${{LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}}"')
    return "\n".join([files.MANAGED, *lines, ""]) if lines else None


def _link_default(plan: Plan, packages: Packages, default: Version, installs: bool) -> None:
    # A toolkit's install moves the link to the newest.
    if packages.host.realpath(LINK) == folder(default) and not installs:
        return
    link = packages.host.path(LINK)
    by_alternatives = "/alternatives/" in str(link.readlink()) if link.is_symlink() else not link.exists()
    if by_alternatives and f"cuda-toolkit{_suffix(default)}" in packages.planned_versions:
        plan.add(f"point {LINK} at {folder(default)}", SetDefaultCuda(folder(default)))
    elif packages.host.realpath(LINK) != folder(default):
        plan.warnings.append(f"{LINK} is not managed by packages, and is left as it is. PATH has {folder(default)}.")


def add(source: Source, toolkits: Sequence[Version], compat: Version | None, running_work: RunningWork) -> None:
    """The first toolkit is the default."""
    plan, packages, wanted = source.plan, source.packages, Transaction()
    releases = [*toolkits, *filter(None, [compat])]
    with packages.holding(plan, LABEL, lambda name, _version: any(_belongs(name, release) for release in releases)):
        for release in toolkits:
            if not _has_toolkit(packages, release):
                wanted.install |= toolkit(source.cuda_candidates(f"*{_suffix(release)}"), release)
        if compat and not packages.has(name := f"cuda-compat{_suffix(compat)}"):
            if not (candidates := source.cuda_candidates(name)):
                raise Refusal(f"No repository has {name}.{packages.complaints}")
            wanted.install[name] = candidates[0].version
        installs = packages.install(plan, wanted).installs
        if drivers := [name for name in installs if driver_packages.is_driver_package(name, installs[name])]:
            raise Refusal(f"CUDA's packages would bring {', '.join(drivers)}, and they may never bring a driver.")
        replaced = [name for name in wanted.install if packages.has(name) and name in installs]
        if replaced and (work := running_work()):
            raise Refusal(f"{replaced[0]} cannot be replaced under {wording.some(work)}. Drain the host and run again.")
    default = toolkits[0] if toolkits else None
    plan.want_file(packages.host, PROFILE, _profile(default, compat))
    if default:
        _link_default(plan, packages, default, bool(wanted))
