"""Ubuntu's signed, prebuilt kernel modules, which have the kernel's version and fit exactly one driver version."""

from __future__ import annotations

from collections.abc import Iterator

from lab.packaging import Files, Package
from lab.standins import kernels
from lab.standins.drivers import Release

SIGNER = "Canonical Ltd. Kernel Module Signing"


def packages(release: Release, kernel: str, rebuild: str = "") -> Iterator[Package]:
    """Of the -server flavour. A `rebuild` such as +1 brings a later driver to the same kernel."""
    series, version = f"{release.branch}-server", kernels.apt_version(kernel) + rebuild
    common, signatures = f"nvidia-kernel-common-{series}", f"linux-signatures-nvidia-{kernel}"
    yield Package(signatures, version)
    for is_open in release.modules:
        name = f"{series}-open" if is_open else series
        folder = f"lib/modules/{kernel}/kernel/nvidia-{name.replace('-server', 'srv')}"
        objects, modules = (f"linux-{kind}-nvidia-{name}-{kernel}" for kind in ("objects", "modules"))
        bits = kernels.module(release.version, "Dual MIT/GPL" if is_open else "NVIDIA", signer=SIGNER)
        files: Files = {f"{folder}/bits/nvidia.o": bits}
        yield Package(objects, version, files=files)
        needs = f"linux-image-{kernel}, {signatures} (= {version}), {objects} (= {version}), {release.within(common)}"
        link = f"cd /{folder}; cp bits/nvidia.o nvidia.ko; cp bits/nvidia.o nvidia-peermem.ko; depmod {kernel}"
        yield Package(modules, version, {"Depends": needs}, {}, link, f"rm -f /{folder}/*.ko; depmod {kernel}")
        relations = {
            "Depends": f"{modules} (= {version}), {common} (>= {release.version})",
            "Provides": f"nvidia-dkms-{name} (= {release.version}-{release.revision}), nvidia-prebuilt-kernel",
        }
        yield Package(f"linux-modules-nvidia-{name}-{kernels.FLAVOUR}", version, relations)
