"""NVIDIA's driver, as Debian, Ubuntu and rpm name its packages."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, replace

from lab.packaging import Files, Package, script, service, starts
from lab.standins import kernels
from lab.standins.programs import LIBCUDA, MODPROBE, OPEN_DRIVER, SMI, nvml

FOR_DEBIAN = "535.183.01 535.247.01 550.90.07 550.107.02 580.65.06 580.95.05 595.71.05 610.57.04 615.71.10 620.70.06"
FOR_OTHERS = "550.107.02 580.65.06 580.95.05 595.71.05 620.70.06"
MPS: Files = {"usr/bin/nvidia-cuda-mps-control": script("exec sleep infinity")}
PERSISTENCE = ("nvidia-persistenced", OPEN_DRIVER)
BUILD = script(
    "! cat /etc/lab/build-errors 2>/dev/null || exit 2", "cp prebuilt nvidia.ko", "cp prebuilt nvidia-peermem.ko"
)


@dataclass(frozen=True)
class Release:
    version: str
    revision: str = "1"
    epoch: str = ""

    @property
    def branch(self) -> int:
        return int(self.version.split(".")[0])

    @property
    def is_rpm(self) -> bool:
        return self.revision.startswith("1.")

    @property
    def nvml(self) -> Files:
        return nvml(self.version)

    @property
    def modules(self) -> list[bool]:
        """Whether each is the open one."""
        return [True, False] if self.branch < 615 else [True]

    def package(self, name: str, *needs: str, files: Files | None = None, **relations: str) -> Package:
        # ">=" is the trap: it lets a pinned package pull in a newer driver.
        depends = ", ".join(need if need == "dkms" else f"{need} (>= {self.epoch}{self.version})" for need in needs)
        return Package(
            name, f"{self.epoch}{self.version}-{self.revision}", {"Depends": depends, **relations}, files or {}
        )

    def daemon(self, package: Package, name: str) -> Package:
        return replace(package, after_install="systemctl daemon-reload" if self.is_rpm else starts(name))

    def dkms(self, name: str, is_open: bool, *needs: str, **relations: str) -> Package:
        folder, which = f"usr/src/nvidia-{self.version}", f"-m nvidia -v {self.version}"
        files: Files = {
            f"{folder}/prebuilt": kernels.module(self.version, "Dual MIT/GPL" if is_open else "NVIDIA"),
            f"{folder}/build": BUILD,
            f"{folder}/dkms.conf": f"PACKAGE_NAME=nvidia\nPACKAGE_VERSION={self.version}\nAUTOINSTALL=yes\n"
            'MAKE[0]="./build"\nBUILT_MODULE_NAME=(nvidia nvidia-peermem)\n'
            "DEST_MODULE_LOCATION=(/updates/dkms /updates/dkms)\n",
        }
        # NVIDIA's rpm hides a failed build.
        build = (
            f"dkms install --force {which}" if self.is_rpm else f"/usr/lib/dkms/common.postinst nvidia {self.version}"
        )
        package = self.package(name, "dkms", *needs, files=files, **relations)
        return replace(package, after_install=build, before_removal=f"dkms remove {which} --all || true")

    def fabric(self, old_name: str) -> Iterator[Package]:
        unit = service(
            "nvidia-fabricmanager",
            "/opt/lab/bin/lab-gpu fabric",
            "ExecStop=/bin/rm -f /run/lab/fabric\n[Install]\nWantedBy=multi-user.target\n",
        )
        library: Files = {"usr/lib/nvidia/fabric-version": self.version}
        plain, suffix = replace(self, epoch=""), f"-{self.branch}" * (self.branch < 580)
        if self.branch < 620:
            name = old_name if old_name else "nvidia-fabricmanager"
            virtual = "" if old_name else f"nvidia-fabricmanager-{self.branch}"
            yield self.daemon(plain.package(name, files=unit | library, Provides=virtual), "nvidia-fabricmanager")
            yield plain.package(f"nvidia-imex{suffix}")
        else:
            yield plain.package("libnvidia-fmdrv" + "1" * (not self.is_rpm), files=library)
            yield self.daemon(Package("nvidia-fabricmanager-direct", "2.0.0-1", files=unit), "nvidia-fabricmanager")
            yield Package("nvlsm", "2025.06.5-1", files={"opt/nvidia/nvlsm/sbin/nvlsm": ""})
        yield plain.package(f"libnvidia-nscq{suffix}")


def debian(release: Release) -> Iterator[Package]:
    package, branch = release.package, release.branch
    yield from map(package, ("firmware-nvidia-gsp", "libnvidia-cfg1"))
    yield package("nvidia-modprobe", files=MODPROBE)
    yield package("libnvidia-ml1", files=release.nvml)
    yield package("nvidia-kernel-support", "nvidia-modprobe")
    yield release.daemon(package(PERSISTENCE[0], "libnvidia-cfg1", files=service(*PERSISTENCE)), PERSISTENCE[0])
    names = {True: "nvidia-kernel-open-dkms", False: "nvidia-kernel-dkms"}
    for is_open in release.modules:
        needs = ("firmware-nvidia-gsp", "nvidia-kernel-support")
        yield release.dkms(names[is_open], is_open, *needs, Conflicts=names[not is_open])
    if branch < 560:
        user_space = "nvidia-smi"
        yield package("nvidia-alternative")
        yield package("libcuda1", "nvidia-alternative", files=LIBCUDA)
        yield package(user_space, "libnvidia-ml1", files=SMI)
    else:
        user_space = "nvidia-driver-cuda"
        yield package("libcuda1", files=LIBCUDA)
        yield package(user_space, "libcuda1", "libnvidia-ml1", files=SMI | MPS, Conflicts="nvidia-smi")
    yield package("cuda-drivers", *((names[False], user_space) if branch < 615 else ()))
    yield package("nvidia-open", names[True], user_space)
    yield from release.fabric(f"nvidia-fabricmanager-{branch}" * (branch < 580))


def ubuntu(release: Release, own: bool = False) -> Iterator[Package]:
    """NVIDIA's names have the branch up to 580. Ubuntu's `own` always do."""
    branch = release.branch
    suffix = f"-{branch}-server" if own else f"-{branch}" * (branch < 590)

    def exclusive(stem: str) -> dict[str, str]:
        return {"Provides": f"{stem}-any", "Conflicts": f"{stem}-any"}

    def package(stem: str, *needs: str, files: Files | None = None) -> Package:
        return release.package(stem + suffix, *(need + suffix for need in needs), files=files, **exclusive(stem))

    yield package("libnvidia-compute", "nvidia-kernel-common", files=release.nvml | LIBCUDA | ({} if suffix else SMI))
    yield package("nvidia-kernel-common")
    yield package("libnvidia-gl", "libnvidia-compute")
    unit = service(*PERSISTENCE, more="[Unit]\nStopWhenUnneeded=true\n")
    if suffix:
        yield package("nvidia-utils", "libnvidia-compute", files=SMI)
        yield package("nvidia-compute-utils", files=unit if own or branch < 580 else None)
    if not own and branch >= 580:
        yield release.package(PERSISTENCE[0], files=unit)
    for is_open in release.modules:
        name = f"nvidia-dkms{suffix}{'-open' * is_open}"
        yield release.dkms(name, is_open, f"nvidia-kernel-common{suffix}", **exclusive("nvidia-dkms"))
        yield release.package(name.replace("dkms", "headless"), name, f"libnvidia-compute{suffix}")
    if own and branch > 535:
        # A dead branch's name lives on as a stub.
        yield release.package("nvidia-dkms-535-server", f"nvidia-dkms{suffix}")
    yield from release.fabric(f"nvidia-fabricmanager-{branch}" * (own or branch < 580))


def rpm(release: Release) -> Iterator[Package]:
    package, old = release.package, release.branch < 560
    names = {True: "kmod-nvidia-open-dkms", False: "kmod-nvidia-latest-dkms"}
    for is_open in release.modules:
        yield release.dkms(names[is_open], is_open, "nvidia-kmod-common", Conflicts=names[not is_open])
    yield package("nvidia-driver")
    yield package("nvidia-modprobe", files=MODPROBE)
    yield package("nvidia-kmod-common", "nvidia-modprobe")
    yield package("nvidia-driver-cuda-libs", files=LIBCUDA)
    yield package("nvidia-driver-NVML" if old else "libnvidia-ml", files=release.nvml)
    yield release.daemon(package(PERSISTENCE[0], files=service(*PERSISTENCE)), PERSISTENCE[0])
    needs = ("nvidia-driver-cuda-libs", PERSISTENCE[0], *["libnvidia-ml"] * (not old))
    yield package("nvidia-driver-cuda", *needs, files=SMI | MPS)
    yield from release.fabric("nvidia-fabric-manager" * (release.branch < 580))
