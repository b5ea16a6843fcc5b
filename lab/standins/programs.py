"""The files by which a fake package brings a working program or library: links to what the lab puts on each node."""

from __future__ import annotations

from pathlib import Path

from lab.packaging import Files, Package
from lab.settings import DEBIAN

BUILT = Path("/opt/lab/nvidia")
LIBRARIES = "usr/lib/x86_64-linux-gnu"
SMI: Files = {"usr/bin/nvidia-smi": BUILT / "nvidia-smi"}
LIBCUDA: Files = {f"{LIBRARIES}/libcuda.so.1": BUILT / "libcuda.so.1"}
MODPROBE: Files = {"usr/bin/nvidia-modprobe": Path("/opt/lab/bin/nvidia-modprobe")}
DEVICE_CREATE: Files = {"usr/sbin/ub-device-create": Path("/opt/lab/bin/ub-device-create")}
# Opens the driver, and fails where it cannot, also on a node that has no package of nvidia-smi.
OPEN_DRIVER = f"/usr/bin/env LD_LIBRARY_PATH={BUILT} {BUILT}/nvidia-smi -L"


def nvml(version: str) -> Files:
    """Slurm 22.05 looks for the name that has no version."""
    links: Files = {f"{LIBRARIES}/libnvidia-ml.so{suffix}": BUILT / "libnvidia-ml.so.1" for suffix in ("", ".1")}
    return {**links, "usr/lib/nvidia/nvml-version": version}


def slurm_nvml_plugin() -> Package:
    """Debian's plugin in a package of ours: Debian 12's own depends on a build of Slurm that has left the archive."""
    version = "22.05.8-4" if DEBIAN == "12" else "24.11.5-2"
    files: Files = {f"{LIBRARIES}/slurm-wlm/gpu_nvml.so": BUILT / "gpu_nvml.so"}
    return Package("slurm-wlm-nvml-plugin", version, {"Depends": "slurm-wlm-basic-plugins"}, files)
