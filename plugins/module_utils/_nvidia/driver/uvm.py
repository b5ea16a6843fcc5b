"""The module nvidia_uvm and its device files.

CUDA needs them and nvidia-smi does not. A container runtime leaves out those that are absent, with no error.
"""

from __future__ import annotations

import os
import re
from pathlib import Path

from ..._host import files
from ..._host.errors import FleetError
from ..._host.host import Host
from ..._host.plan import Plan
from . import dkms, module_files

MODULE = "nvidia-uvm"
DEVICES = ("/dev/nvidia-uvm", "/dev/nvidia-uvm-tools")
# NVIDIA's and Debian's packages have the first, and Ubuntu's own have the second.
MAKERS = (("nvidia-modprobe", "-u", "-c=0"), ("ub-device-create",))
UNIT_FILE = "/etc/systemd/system/gpufleet-nvidia-uvm.service"
# What `systemctl enable` would make. No daemon-reload is needed, since only a boot starts the unit.
UNIT_LINK = "/etc/systemd/system/multi-user.target.wants/gpufleet-nvidia-uvm.service"
UNIT = f"""{files.MANAGED}
[Unit]
Description=Load nvidia_uvm and create its device files
After=systemd-modules-load.service
Before=containerd.service docker.service ecs.service nvidia-cdi-refresh.service slurmd.service

[Service]
Type=oneshot
TimeoutStartSec=120
ExecStart=/bin/sh -c 'modprobe {MODULE} && ({" || ".join(map(" ".join, MAKERS))})'

[Install]
WantedBy=multi-user.target
"""


def _lacking_devices(host: Host) -> list[str]:
    """The module gets its major number as it loads, so a file from an earlier load may lead to another driver."""
    major = re.search(r"(?m)^ *([0-9]+) nvidia-uvm$", host.peek("/proc/devices"))

    def works(path: Path) -> bool:
        return path.exists() and (not major or os.major(path.stat().st_rdev) == int(major[1]))

    return [path for path in DEVICES if not works(host.path(path))]


def is_ready(host: Host) -> bool:
    return module_files.is_loaded(host, MODULE) and not _lacking_devices(host)


def lacks_unit(host: Host) -> bool:
    # Such an image chooses its module during the boot, and ours could load the other one first.
    if dkms.has_archive(host):
        return False
    masked = host.realpath(UNIT_FILE) == os.devnull
    return not masked and (host.read(UNIT_FILE) != UNIT or not host.path(UNIT_LINK).is_symlink())


def set_up_boot(host: Host) -> bool:
    """True if that changed anything."""
    if not lacks_unit(host):
        return False
    host.replace(UNIT_FILE, UNIT.encode())
    link = host.path(UNIT_LINK)
    link.parent.mkdir(mode=0o755, exist_ok=True)
    link.unlink(missing_ok=True)
    link.symlink_to(UNIT_FILE)
    return True


def plan_removal(host: Host, plan: Plan) -> None:
    if host.path(UNIT_LINK).is_symlink():
        plan.removed_files.append(UNIT_LINK)
        plan.add(f"remove {UNIT_LINK}")
    if not host.path(UNIT_FILE).is_symlink():
        plan.want_file(host, UNIT_FILE, None, is_config=False)


def create_devices(host: Host) -> None:
    """The module must be loaded. On a host with neither program, root's first call of CUDA makes them."""
    for command in MAKERS:
        if _lacking_devices(host):
            host.run(*command)


def require_devices(host: Host) -> None:
    if lacking := _lacking_devices(host):
        raise FleetError(
            f"CUDA needs {' and '.join(lacking)}, which could not be created. "
            "Install nvidia-modprobe, and try `nvidia-modprobe -u -c=0`."
        )
