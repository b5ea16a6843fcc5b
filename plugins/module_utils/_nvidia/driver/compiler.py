"""Has DKMS build with the compiler that built the kernel. Ubuntu's headers do not bring it, as other systems' do."""

from __future__ import annotations

import re
from collections.abc import Sequence

from ..._host import files
from ..._host.errors import Refusal
from ..._host.host import Host
from ..._host.plan import Plan
from ..._packages.apt.apt_plan import Apt

# Ubuntu registers its proprietary -server driver under the second name.
DKMS_FILES = ("/etc/dkms/nvidia.conf", "/etc/dkms/nvidia-srv.conf")
# DKMS runs this after the driver's dkms.conf, for each kernel. Its version in Ubuntu 22.04 drops an exported CC.
DKMS_TEXT = f"""{files.MANAGED}
config=$kernel_source_dir/.config
major=$(sed -n 's/^CONFIG_CC_VERSION_TEXT="[^ ]*gcc.*) \\([0-9]*\\)\\..*/\\1/p' "$config" 2>/dev/null)
if [ -n "$major" ] && command -v "gcc-$major"; then MAKE[0]="${{MAKE[0]}} CC=gcc-$major"; fi
if [ -n "$major" ] && command -v "g++-$major"; then MAKE[0]="${{MAKE[0]}} CXX=g++-$major"; fi
"""
GCC_VERSION = r'[^ "]*gcc[^ ]* \([^)]*\) ([0-9]+)\.'


def gcc_major(host: Host, release: str) -> str | None:
    """None if the host does not tell, or another compiler built the kernel."""
    for config in (f"/boot/config-{release}", f"/lib/modules/{release}/build/.config"):
        if found := re.search(rf'(?m)^CONFIG_CC_VERSION_TEXT="{GCC_VERSION}', host.peek(config)):
            return found[1]
    found = re.match(rf"Linux version {re.escape(release)} .*? \({GCC_VERSION}", host.peek("/proc/version"))
    return found[1] if found else None


def _unavailable(apt: Apt, names: Sequence[str]) -> list[str]:
    return sorted(set(names) - {candidate.name for candidate in apt.candidates(names)}) if names else []


def _tell_dkms(host: Host, plan: Plan) -> None:
    for path in DKMS_FILES:
        text = host.peek(path)
        if not text or text.startswith(files.MANAGED):
            plan.want_file(host, path, DKMS_TEXT, is_config=False)
        elif "CC=" not in text:
            plan.warnings.append(f"{path} is the site's own, so DKMS is not told to use the kernel's compiler.")


def add(plan: Plan, apt: Apt, releases: Sequence[str], has_built: bool) -> list[str]:
    """Returns the packages to install. A host that `has_built` a module before may try with the compiler it has."""
    majors = {major: release for release in releases if (major := gcc_major(apt.host, release))}
    if not majors:
        return []
    # The open module has parts in C++. gcc-N satisfies dkms, but gives no `cc`, which parts of the build call.
    wanted = ["gcc", *(f"{program}-{major}" for major in majors for program in ("gcc", "g++"))]
    lacking = [name for name in wanted if not apt.has(name)]
    if _unavailable(apt, lacking):
        apt.add_components(plan, ["universe"])
    if missing := _unavailable(apt, lacking):
        built = " and ".join(f"gcc {major} built the kernel {release}" for major, release in majors.items())
        cause = f"No repository has {', '.join(missing)}, and {built}."
        if not has_built:
            raise Refusal(
                f"{cause} The module needs the same compiler: install it, or use another kernel.{apt.complaints}"
            )
        plan.warnings.append(f"{cause} The module may fail to build.")
    _tell_dkms(apt.host, plan)
    return [name for name in lacking if name not in missing]


def remove(host: Host, plan: Plan) -> None:
    for path in DKMS_FILES:
        if host.peek(path).startswith(files.MANAGED):
            plan.want_file(host, path, None, is_config=False)
