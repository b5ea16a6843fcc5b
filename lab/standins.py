"""Stand-ins for NVIDIA's and Amazon's packages: the real names, versions and kinds of dependency, and no code."""

from __future__ import annotations

import tempfile
from collections.abc import Iterator
from pathlib import Path

from lab import keys
from lab.debs import Package, script, service
from lab.settings import DEBIAN, KERNELS
from lab.shell import run

DRIVERS = "535.183.01 535.247.01 550.90.07 550.107.02 580.65.06 580.95.05 595.71.05 610.57.04 615.71.10 620.70.06"
TOOLKITS = "1.17.8 1.19.1 1.20.2"


def _kernel_module(version: str, licence: str) -> bytes:
    """An object file that the real depmod and modinfo read as a module."""
    source = f'const char info[] __attribute__((section(".modinfo"))) = "version={version}\\0license={licence}";'
    with tempfile.TemporaryDirectory() as scratch:
        run("gcc", "-c", "-x", "c", "-o", Path(scratch, "module"), "-", stdin=source)
        return Path(scratch, "module").read_bytes()


def _dkms_files(version: str, licence: str) -> dict[str, str | bytes]:
    return {
        f"usr/src/nvidia-{version}/prebuilt": _kernel_module(version, licence),
        f"usr/src/nvidia-{version}/dkms.conf": (
            f'PACKAGE_NAME=nvidia\nPACKAGE_VERSION={version}\nAUTOINSTALL=yes\nMAKE[0]="cp prebuilt nvidia.ko"\n'
            "BUILT_MODULE_NAME[0]=nvidia\nDEST_MODULE_LOCATION[0]=/updates/dkms\n"
        ),
        "DEBIAN/postinst": script(f'[ "$1" != configure ] || /usr/lib/dkms/common.postinst nvidia {version}'),
        "DEBIAN/prerm": script(f"dkms remove -m nvidia -v {version} --all || true"),
    }


def _driver(version: str) -> Iterator[Package]:
    branch = int(version.split(".")[0])

    def package(name: str, *needs: str, files: dict[str, str | bytes] | None = None, **relations: str) -> Package:
        # ">=" is the trap: it lets a pinned package pull in a newer driver.
        depends = ", ".join(need if need == "dkms" else f"{need} (>= {version})" for need in needs)
        return Package(name, f"{version}-1", {**({"Depends": depends} if needs else {}), **relations}, files or {})

    yield package("firmware-nvidia-gsp")
    yield package("nvidia-modprobe")
    yield package("libnvidia-cfg1")
    yield package("libnvidia-ml1", files={"usr/lib/nvidia/nvml-version": version})
    yield package("nvidia-kernel-support", "nvidia-modprobe")
    starts_like_smi = "/opt/lab/bin/nvidia-smi -L"
    yield package("nvidia-persistenced", "libnvidia-cfg1", files=service("nvidia-persistenced", starts_like_smi))

    base = ("dkms", "firmware-nvidia-gsp", "nvidia-kernel-support")
    open_files = _dkms_files(version, "Dual MIT/GPL")
    yield package("nvidia-kernel-open-dkms", *base, files=open_files, Conflicts="nvidia-kernel-dkms")
    if branch < 615:
        closed_files = _dkms_files(version, "NVIDIA")
        yield package("nvidia-kernel-dkms", *base, files=closed_files, Conflicts="nvidia-kernel-open-dkms")

    smi: dict[str, str | bytes] = {"usr/bin/nvidia-smi": script('exec /opt/lab/bin/nvidia-smi "$@"')}
    if branch < 560:
        user_space = "nvidia-smi"
        yield package("nvidia-alternative")
        yield package("libcuda1", "nvidia-alternative")
        yield package(user_space, "libnvidia-ml1", files=smi)
    else:
        user_space = "nvidia-driver-cuda"
        yield package("libcuda1")
        mps = {"usr/bin/nvidia-cuda-mps-control": script("exec sleep infinity")}
        yield package(user_space, "libcuda1", "libnvidia-ml1", files=smi | mps, Conflicts="nvidia-smi")
    yield package("cuda-drivers", *(("nvidia-kernel-dkms", user_space) if branch < 615 else ()))
    yield package("nvidia-open", "nvidia-kernel-open-dkms", user_space)

    fabric = service(
        "nvidia-fabricmanager", f"/bin/sh -c 'test -e /sys/bus/pci/devices/0000:83:00.0 && {starts_like_smi}'"
    )
    numbered = f"nvidia-fabricmanager-{branch}"
    if branch < 580:
        yield package(numbered, files=fabric)
    else:
        yield package("nvidia-fabricmanager", files=fabric, Provides=numbered)


def cuda_repository() -> Iterator[Package]:
    for version in DRIVERS.split():
        yield from _driver(version)
    keyring = "usr/share/keyrings/cuda-archive-keyring.gpg"
    source = f"deb [signed-by=/{keyring}] http://repo/cuda/debian{DEBIAN}/x86_64/ /\n"
    yield Package(
        "cuda-keyring",
        "1.2-1",
        files={
            keyring: keys.SIGNING_BINARY.read_bytes(),
            f"etc/apt/sources.list.d/cuda-debian{DEBIAN}-x86_64.list": source,
        },
    )


def toolkit_repository() -> Iterator[Package]:
    for version in (f"{upstream}-1" for upstream in TOOLKITS.split()):
        runtime = script('exec runc "$@"')
        yield Package("libnvidia-container1", version)
        yield Package("libnvidia-container-tools", version, {"Depends": f"libnvidia-container1 (>= {version})"})
        yield Package(
            "nvidia-container-toolkit-base",
            version,
            files={"usr/bin/nvidia-container-runtime": runtime, **service("nvidia-cdi-refresh", "/bin/true")},
        )
        needs = f"nvidia-container-toolkit-base (= {version}), libnvidia-container-tools (= {version})"
        yield Package("nvidia-container-toolkit", version, {"Depends": needs})


def ecs_agent() -> Package:
    """Installed disabled, and restarted even after its terminal exit, as Amazon's Debian package is."""
    unit = """[Unit]
Wants=docker.service
PartOf=docker.service
After=docker.service
[Service]
Restart=on-failure
RestartSec=2
ExecStartPre=/usr/libexec/amazon-ecs-init pre-start
ExecStart=/usr/libexec/amazon-ecs-init start
[Install]
WantedBy=multi-user.target
"""
    files: dict[str, str | bytes] = {
        "usr/lib/systemd/system/ecs.service": unit,
        "usr/libexec/amazon-ecs-init": script('exec python3 -B /opt/lab/ecs_agent.py "$@"'),
        "DEBIAN/postinst": script("systemctl daemon-reload"),
    }
    return Package("amazon-ecs-init", "1.108.3-1", {"Depends": "docker.io"}, files)


def kernel_headers() -> Iterator[Package]:
    for kernel in KERNELS:
        yield Package(
            f"linux-headers-{kernel}",
            "6.1.0-1",
            # The stand-in modules are copied, not compiled, so DKMS can do without gcc.
            {"Provides": "c-compiler"},
            {
                f"lib/modules/{kernel}/build/include/.keep": "",
                f"lib/modules/{kernel}/build/.config": "",
                # DKMS runs depmod only for a kernel that has modules of its own.
                f"lib/modules/{kernel}/kernel/lab.ko": _kernel_module("1", "GPL"),
                "DEBIAN/postinst": script(
                    f"depmod {kernel}",
                    f"[ ! -d /etc/kernel/header_postinst.d ] || run-parts --arg={kernel} /etc/kernel/header_postinst.d",
                ),
            },
        )
