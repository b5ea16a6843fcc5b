"""Where a Slurm daemon's programs and config are. A site's own build may have them anywhere."""

from __future__ import annotations

import glob
import os
import re
import sys
from dataclasses import dataclass

from ..._host import systemd
from ..._host.host import Host
from ..._host.versions import Version
from ..gres import Detection
from ..node.options import Options

USUAL_CONFIG = "/etc/slurm/slurm.conf"
# A configless slurmd links this folder to what it got from the controller.
CACHED_CONFIG = "/run/slurm/conf/slurm.conf"
LIBRARY_FOLDERS = ("lib", "lib64", "lib/*-linux-gnu")
AFTER_22_05 = Version.of("23.02")
# Earlier releases look for NVML only under the name that its development package has.
FIRST_TO_TAKE_NVML_1 = Version.of("24.05.5")
# With AutoDetect=nvidia, which needs no NVML.
FIRST_TO_DETECT_ALONE = Version.of("24.11")


@dataclass(frozen=True)
class Installation:
    prefix: str = "/usr"
    config_file: str = USUAL_CONFIG
    conf_server: str | None = None


def built_in_config(host: Host, prefix: str) -> str | None:
    """No Slurm command prints the path that it was built with, so it is read from the library."""
    for library in host.glob(f"{glob.escape(prefix)}/lib*/**/libslurmfull.so"):
        for path in re.findall(rb"\0(/[\w./+-]+/slurm\.conf)(?=\0)", host.path(library).read_bytes()):
            if path.decode() != CACHED_CONFIG:
                return str(path.decode())
    return None


def has_nvml(host: Host, prefix: str) -> bool:
    """Looks only where this slurmd is: a wider search could hang on a shared file system."""
    linked = {host.path(f"{prefix}/{folder}/slurmd").resolve().parents[1] for folder in ("sbin", "bin")}
    return any(
        any(each.glob(f"{libraries}/slurm*/gpu_nvml.so"))
        for each in {host.path(prefix), *linked}
        for libraries in LIBRARY_FOLDERS
    )


def plugin_folders(host: Host, prefix: str) -> list[str]:
    """Empty if Slurm is not installed, or keeps its plugins in an unusual place."""
    found = (host.path(prefix).glob(f"{each}/slurm*/libslurmfull.so") for each in LIBRARY_FOLDERS)
    return sorted({host.realpath(library.parent) for libraries in found for library in libraries})


def _loads(host: Host, library: str) -> bool:
    return host.run(sys.executable, "-I", "-c", f"import ctypes; ctypes.CDLL({library!r})").ok


def detection(host: Host, prefix: str) -> Detection:
    release, has_plugin = Version.find(host.run("slurmd", "-V").out) or FIRST_TO_DETECT_ALONE, has_nvml(host, prefix)
    finds_gpus = set()
    if has_plugin and (release >= FIRST_TO_TAKE_NVML_1 or _loads(host, "libnvidia-ml.so")):
        finds_gpus.add("nvml")
    if release >= FIRST_TO_DETECT_ALONE:
        finds_gpus.add("nvidia")
    # 22.05 complains of the missing plugin, and goes on with the lines.
    return Detection(frozenset(finds_gpus), frozenset(() if has_plugin or release < AFTER_22_05 else {"nvml"}))


def of(host: Host, unit: systemd.Service) -> Installation:
    start = systemd.next_start(host, unit)
    argv = start.argv
    at = next((at for at, word in enumerate(argv) if word.endswith(f"bin/{unit.name}")), None)
    prefix = "/usr" if at is None else os.path.dirname(os.path.dirname(argv[at].lstrip("-+!@:")))
    options = Options.of(argv[(at or 0) + 1 :])
    stated = options.config_file or start.environment.get("SLURM_CONF")
    built_in = None if stated or prefix in ("/", "/usr") else built_in_config(host, prefix)
    return Installation(prefix, stated or built_in or USUAL_CONFIG, options.conf_server)


def adopt(host: Host, unit: systemd.Service) -> Installation:
    """Sets the host's environment, so that its Slurm commands are those of the daemon and read its config."""
    found = of(host, unit) if unit.exists else Installation()
    if found.prefix not in ("/", "/usr") and host.which("scontrol") != f"{found.prefix}/bin/scontrol":
        host.environment["PATH"] = f"{found.prefix}/bin:{found.prefix}/sbin:{host.variable('PATH') or os.defpath}"
    configless = found.conf_server or host.exists(CACHED_CONFIG)
    if found.config_file != USUAL_CONFIG and (host.exists(found.config_file) or not configless):
        host.environment["SLURM_CONF"] = host.variable("SLURM_CONF") or found.config_file
    if found.conf_server:
        # Slurm's last resort, for while slurmd is stopped and its link is gone.
        host.environment["SLURM_CONF_SERVER"] = host.variable("SLURM_CONF_SERVER") or found.conf_server
    return found
