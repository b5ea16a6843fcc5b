"""NVIDIA's driver, as Debian, Ubuntu and rpm name its packages."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, replace

from lab.packaging import Files, Package, script, service, starts
from lab.standins import compilers, kernels
from lab.standins.programs import DEVICE_CREATE, LIBCUDA, MODPROBE, OPEN_DRIVER, SMI, nvml

FOR_DEBIAN = "535.183.01 535.247.01 550.90.07 550.107.02 580.65.06 580.95.05 595.71.05 610.57.04 615.71.10 620.70.06"
FOR_OTHERS = "550.107.02 580.65.06 580.95.05 595.71.05 620.70.06"
MPS: Files = {"usr/bin/nvidia-cuda-mps-control": script("exec sleep infinity")}
PERSISTENCE = ("nvidia-persistenced", OPEN_DRIVER)
KMODS = {True: "kmod-nvidia-open-dkms", False: "kmod-nvidia-latest-dkms"}
# It calls the compiler with an option of the kernel's, as the real build does, and then copies the module.
MAKEFILE = f"""modules:
\t@! cat /etc/lab/build-errors 2>/dev/null
\t$(CC) $(if $(shell grep INIT_STACK_ALL_ZERO=y $(SYSSRC)/.config),{compilers.SINCE_12}) -c nv.c
\tcp prebuilt nvidia.ko
\tcp prebuilt nvidia-peermem.ko
clean:
"""
# Ubuntu 22.04's DKMS, unlike the lab's, never chooses a compiler. The rest is from Ubuntu's dkms.conf.
UBUNTU_MAKE = "unset CC; [ ! -h /usr/bin/cc ] && export CC=/usr/bin/gcc; "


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

    @property
    def is_ubuntu(self) -> bool:
        return "ubuntu" in self.revision

    def at_least(self, name: str) -> str:
        """The trap: it lets a pinned package pull in a newer driver."""
        return f"{name} (>= {self.epoch}{self.version})"

    def same(self, name: str) -> str:
        return f"{name} (= {self.epoch}{self.version}{'' if self.is_rpm else f'-{self.revision}'})"

    def within(self, name: str) -> str:
        """Any of Ubuntu's revisions of this version."""
        return f"{name} (<= {self.version}-1), {self.at_least(name)}"

    def package(self, name: str, *needs: str, files: Files | None = None, **relations: str) -> Package:
        relations = {"Depends": ", ".join(needs), **relations}
        return Package(name, f"{self.epoch}{self.version}-{self.revision}", relations, files or {})

    def daemon(self, package: Package, name: str) -> Package:
        return replace(package, after_install="systemctl daemon-reload" if self.is_rpm else starts(name))

    def dkms(self, name: str, is_open: bool, *needs: str, **relations: str) -> Package:
        tree = "nvidia-srv" if name.endswith("-server") else "nvidia"
        folder, which = f"usr/src/{tree}-{self.version}", f"-m {tree} -v {self.version}"
        make = f"{UBUNTU_MAKE if self.is_ubuntu else ''}'make' SYSSRC=$kernel_source_dir modules"
        files: Files = {
            f"{folder}/prebuilt": kernels.module(self.version, "Dual MIT/GPL" if is_open else "NVIDIA"),
            f"{folder}/Makefile": MAKEFILE,
            f"{folder}/dkms.conf": f"PACKAGE_NAME={tree}\nPACKAGE_VERSION={self.version}\nAUTOINSTALL=yes\n"
            f'MAKE[0]="{make}"\nBUILT_MODULE_NAME=(nvidia nvidia-peermem)\n'
            "DEST_MODULE_LOCATION=(/updates/dkms /updates/dkms)\n",
        }
        # NVIDIA's rpm hides a failed build.
        build = (
            f"dkms install --force {which}" if self.is_rpm else f"/usr/lib/dkms/common.postinst {tree} {self.version}"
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
            relations = {"Provides": "nvidia-fabricmanager" if old_name else f"nvidia-fabricmanager-{self.branch}"}
            if old_name:
                relations["Obsoletes" if self.is_rpm else "Conflicts"] = "nvidia-fabricmanager"
            yield self.daemon(plain.package(name, files=unit | library, **relations), "nvidia-fabricmanager")
            yield plain.package(f"nvidia-imex{suffix}")
        else:
            yield plain.package("libnvidia-fmdrv" + "1" * (not self.is_rpm), files=library)
            yield self.daemon(Package("nvidia-fabricmanager-direct", "2.0.0-1", files=unit), "nvidia-fabricmanager")
            yield Package("nvlsm", "2025.06.5-1", files={"opt/nvidia/nvlsm/sbin/nvlsm": ""})
        yield plain.package(f"libnvidia-nscq{suffix}")


def debian(release: Release) -> Iterator[Package]:
    package, branch, at_least = release.package, release.branch, release.at_least
    yield package("firmware-nvidia-gsp")
    yield package("nvidia-modprobe", files=MODPROBE)
    if branch < 560:
        user_space, alternative = "nvidia-smi", [release.same("nvidia-alternative")]
        # Nothing ties the module's version to that of the rest.
        support = "nvidia-kernel-support--v1"
        yield package("nvidia-alternative")
        yield package("nvidia-kernel-support", "nvidia-modprobe (>= 352)", *alternative, Provides=support)
        yield package(user_space, release.same("libnvidia-ml1"), *alternative, files=SMI)
    else:
        user_space, alternative, support = "nvidia-driver-cuda", [], at_least("nvidia-kernel-support")
        yield package("nvidia-kernel-support", at_least("nvidia-modprobe"))
        libraries = map(at_least, ("libcuda1", "libnvidia-ml1"))
        yield package(user_space, *libraries, files=SMI | MPS, Conflicts="nvidia-smi")
    yield package("libcuda1", *alternative, files=LIBCUDA)
    yield package("libnvidia-ml1", *alternative, files=release.nvml)
    yield package("libnvidia-cfg1", *alternative)
    persistence = package(PERSISTENCE[0], at_least("libnvidia-cfg1"), files=service(*PERSISTENCE))
    yield release.daemon(persistence, PERSISTENCE[0])
    names = {True: "nvidia-kernel-open-dkms", False: "nvidia-kernel-dkms"}
    for is_open in release.modules:
        needs = (at_least("firmware-nvidia-gsp"), support)
        yield release.dkms(names[is_open], is_open, *needs, Conflicts=names[not is_open])
    yield package("cuda-drivers", *map(at_least, (names[False], user_space) if branch < 615 else ()))
    yield package("nvidia-open", at_least(names[True]), at_least(user_space))
    yield from release.fabric(f"nvidia-fabricmanager-{branch}" * (branch < 580))


def _exclusive(*virtual: str) -> dict[str, str]:
    return {"Provides": ", ".join(virtual), "Conflicts": ", ".join(virtual)}


def ubuntu(release: Release, own: bool = False, desktop: bool = False) -> Iterator[Package]:
    """NVIDIA's names have the branch up to 580. Ubuntu's `own` always do, and but for the `desktop` end in -server."""
    branch = release.branch
    suffix = f"-{branch}" if own or branch < 590 else ""
    if own and not desktop:
        suffix += "-server"
    # NVIDIA's packages were Ubuntu's until 580, which moved nvidia-smi and the persistence daemon.
    classic = own or branch < 580
    tied = release.within if classic else release.at_least
    common, compute = f"nvidia-kernel-common{suffix}", f"libnvidia-compute{suffix}"
    firmware = f"nvidia-firmware{suffix}-{release.version}" if classic else f"nvidia-firmware{suffix}"

    def package(stem: str, *needs: str, files: Files | None = None) -> Package:
        return release.package(stem + suffix, *needs, files=files, **_exclusive(f"{stem}-any"))

    yield release.package(firmware)
    yield package("nvidia-kernel-common", release.at_least(firmware), files=DEVICE_CREATE)
    yield package("libnvidia-compute", tied(common), files=release.nvml | LIBCUDA | ({} if classic else SMI))
    yield package("libnvidia-gl", tied(common))
    unit = service(*PERSISTENCE, more="[Unit]\nStopWhenUnneeded=true\n")
    if classic:
        yield package("nvidia-utils", tied(common), files=SMI)
        relations = _exclusive("nvidia-compute-utils", PERSISTENCE[0])
        yield release.package(f"nvidia-compute-utils{suffix}", compute, files=unit, **relations)
    else:
        yield release.package(PERSISTENCE[0], files=unit)
        # They are empty in one release of 580, and gone in the next.
        if release.version == "580.65.06":
            yield from map(package, ("nvidia-utils", "nvidia-compute-utils"))
    for is_open in release.modules:
        variant = f"{suffix}-open" if is_open else suffix
        name, source = f"nvidia-dkms{variant}", f"nvidia-kernel-source{variant}"
        yield release.package(source, files={}, **_exclusive("nvidia-kernel-source-any"))
        yield release.dkms(name, is_open, tied(source), tied(common), **_exclusive("nvidia-dkms-kernel"))
        yield release.package(f"nvidia-headless{variant}", name, release.same(source), release.same(compute))
    if desktop:
        return
    if own and branch > 535:
        # A dead branch's name lives on as a stub.
        yield release.package("nvidia-dkms-535-server", f"nvidia-dkms{suffix}")
    yield from release.fabric(f"nvidia-fabricmanager-{branch}" * (own or branch < 580))


def rpm(release: Release) -> Iterator[Package]:
    package, same = release.package, release.same
    common, libraries, cuda = "nvidia-kmod-common", "nvidia-driver-cuda-libs", "nvidia-driver-cuda"
    for is_open in release.modules:
        relations = {"Provides": same("nvidia-kmod"), "Conflicts": KMODS[not is_open]}
        yield release.dkms(KMODS[is_open], is_open, same(common), **relations)
    yield package("nvidia-modprobe", files=MODPROBE)
    yield package("nvidia-driver", same("nvidia-driver-libs"), same(common))
    if release.branch < 560:
        yield package(common, same("nvidia-kmod"), same("nvidia-driver"), BuildArch="noarch")
        yield package("nvidia-driver-libs")
        yield package("nvidia-driver-NVML", files=release.nvml)
        yield package(libraries, files=LIBCUDA)
        yield package(cuda, same(libraries), same(PERSISTENCE[0]), files=SMI | MPS)
        for_persistence = same(cuda)
    else:
        yield package(common, same("nvidia-kmod"), "nvidia-modprobe", BuildArch="noarch")
        yield package("nvidia-driver-libs", same("libnvidia-ml"))
        renamed = {"Provides": same("nvidia-driver-NVML"), "Obsoletes": same("nvidia-driver-NVML").replace("=", "<")}
        yield package("libnvidia-ml", files=release.nvml, **renamed)
        yield package("libnvidia-cfg")
        yield package(libraries, same("libnvidia-ml"), same("libnvidia-cfg"), files=LIBCUDA)
        yield package(cuda, same(libraries), same(common), same(PERSISTENCE[0]), files=SMI | MPS)
        for_persistence = release.at_least("libnvidia-cfg")
    yield release.daemon(package(PERSISTENCE[0], for_persistence, files=service(*PERSISTENCE)), PERSISTENCE[0])
    yield from release.fabric("nvidia-fabric-manager" * (release.branch < 580))
