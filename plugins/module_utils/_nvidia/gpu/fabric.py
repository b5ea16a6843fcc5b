"""What each kind of NVLink fabric needs beside the driver."""

from __future__ import annotations

import re
from collections.abc import Collection
from dataclasses import dataclass

from ..._host import systemd
from ..._host.host import Host
from .. import table
from . import kernel

MANAGED = (table.NVSWITCH, table.NVLINK5)
MANAGER_SERVICE, IMEX_SERVICE = "nvidia-fabricmanager", "nvidia-imex"
IMEX_PEERS = "/etc/nvidia-imex/nodes_config.cfg"
# Fabric manager starts nvlsm, which reaches the switches through these.
BRIDGE_MODULES = ("mlx5_ib", "ib_umad")


@dataclass(frozen=True)
class Part:
    """Software that must have exactly the driver's version."""

    title: str
    # Up to 575 the name has a branch or another hyphen, and later that name is only virtual.
    names: re.Pattern[str]
    # From 620 only a library has the driver's version, and the program is this package.
    program: str


MANAGER = Part(
    "fabric manager", re.compile(r"nvidia-fabric-?manager(-[0-9]+)?|libnvidia-fmdrv1?"), "nvidia-fabricmanager-direct"
)
IMEX = Part("IMEX", re.compile(r"nvidia-imex(-[0-9]+)?|libnvidia-imex1?"), "nvidia-imex-direct")
# Monitoring reads the switches through these.
SWITCH_LIBRARIES = (re.compile(r"libnvidia-nscq(-[0-9]+)?"), re.compile(r"libnvsdm(-[0-9]+)?"))
# NVIDIA's packages with versions of their own.
UNALIGNED = ("nvlsm", MANAGER.program, IMEX.program)


def parts(fabrics: Collection[str]) -> list[Part]:
    return [part for part, kinds in ((MANAGER, MANAGED), (IMEX, [table.MULTI_NODE])) if set(kinds) & set(fabrics)]


def services(host: Host, fabrics: Collection[str]) -> list[str]:
    # IMEX does not start without its peers, which a site or its scheduler lists.
    imex = table.MULTI_NODE in fabrics and host.exists(IMEX_PEERS)
    return [name for name, wanted in ((MANAGER_SERVICE, MANAGER in parts(fabrics)), (IMEX_SERVICE, imex)) if wanted]


def manager_runs(host: Host) -> bool:
    return systemd.service(host, MANAGER_SERVICE).active or kernel.runs(host, "nv-fabricmanager")
