"""CUDA, the container toolkit, the ECS agent, and the rpms of the systems that the lab imitates."""

from __future__ import annotations

from collections.abc import Iterator

from lab import keys
from lab.packaging import Files, Package, script
from lab.settings import DEBIAN

TOOLKITS = "1.17.8 1.19.1 1.20.2"
# Each CUDA release with the version of its compiler.
CUDA = {"12.4.0": "12.4.99", "12.4.1": "12.4.131", "12.8.1": "12.8.93", "13.0.0": "13.0.48"}
# Each depmod makes the toolkit open the driver, and so load it. The real service also writes a CDI spec.
CDI_REFRESH: Files = {
    "usr/lib/systemd/system/nvidia-cdi-refresh.path": """[Path]
PathChanged=/lib/modules/%v/modules.dep
[Install]
WantedBy=multi-user.target
""",
    "usr/lib/systemd/system/nvidia-cdi-refresh.service": """[Unit]
ConditionPathExists=/usr/bin/nvidia-smi
[Service]
Type=oneshot
ExecCondition=/usr/bin/grep -q /nvidia.ko /lib/modules/%v/modules.dep
ExecStart=/usr/bin/nvidia-smi -L
[Install]
WantedBy=multi-user.target
""",
}


def cuda() -> Iterator[Package]:
    for release, compiler in CUDA.items():
        short = release.rpartition(".")[0]
        suffix, folder = short.replace(".", "-"), f"usr/local/cuda-{short}"
        link = f"update-alternatives --install /usr/local/cuda cuda /{folder} {short.replace('.', '')}"
        common = f"cuda-toolkit-{suffix}-config-common"
        yield Package(common, f"{compiler}-1", files={f"{folder}/.keep": ""}, after_install=link)
        nvcc: Files = {f"{folder}/bin/nvcc": script(f"echo V{compiler}")}
        yield Package(f"cuda-nvcc-{suffix}", f"{compiler}-1", {"Depends": common}, nvcc)
        yield Package(f"cuda-compiler-{suffix}", f"{release}-1", {"Depends": f"cuda-nvcc-{suffix} (>= {compiler})"})
        yield Package(f"cuda-toolkit-{suffix}", f"{release}-1", {"Depends": f"cuda-compiler-{suffix} (>= {release})"})
    yield Package("cuda-compat-13-0", "580.95.05-1", files={"usr/local/cuda-13.0/compat/libcuda.so.1": ""})


def cuda_keyring() -> Package:
    keyring = "usr/share/keyrings/cuda-archive-keyring.gpg"
    source = f"deb [signed-by=/{keyring}] http://repo/cuda/debian{DEBIAN}/x86_64/ /\n"
    files: Files = {
        keyring: keys.SIGNING_BINARY.read_bytes(),
        f"etc/apt/sources.list.d/cuda-debian{DEBIAN}-x86_64.list": source,
    }
    return Package("cuda-keyring", "1.2-1", files=files)


def container_toolkit() -> Iterator[Package]:
    for version in (f"{upstream}-1" for upstream in TOOLKITS.split()):
        yield Package("libnvidia-container1", version)
        yield Package("libnvidia-container-tools", version, {"Depends": f"libnvidia-container1 (>= {version})"})
        files: Files = {"usr/bin/nvidia-container-runtime": script('exec runc "$@"')}
        after_install = ""
        if not version.startswith("1.17."):
            files |= CDI_REFRESH
            after_install = "systemctl enable nvidia-cdi-refresh; systemctl enable --now nvidia-cdi-refresh.path"
        yield Package("nvidia-container-toolkit-base", version, {}, files, after_install)
        needs = f"nvidia-container-toolkit-base (= {version}), libnvidia-container-tools (= {version})"
        yield Package("nvidia-container-toolkit", version, {"Depends": needs})


def ecs_agent(*needs: str) -> Package:
    """Installed disabled, and restarted even after its terminal exit, as Amazon's Debian package is."""
    unit = """[Unit]
Wants=docker.service
PartOf=docker.service
After=docker.service
[Service]
Restart=on-failure
RestartSec=2
EnvironmentFile=-/var/lib/ecs/ecs.config
EnvironmentFile=-/etc/ecs/ecs.config
ExecStartPre=/usr/libexec/amazon-ecs-init pre-start
ExecStart=/usr/libexec/amazon-ecs-init start
[Install]
WantedBy=multi-user.target
"""
    files: Files = {
        "usr/lib/systemd/system/ecs.service": unit,
        "usr/libexec/amazon-ecs-init": script('exec python3 -B /opt/lab/ecs_agent.py "$@"'),
    }
    return Package("amazon-ecs-init", "1.108.3-1", {"Depends": ", ".join(needs)}, files, "systemctl daemon-reload")


def wrapper(
    name: str, version: str, debs: str, units: str = "", needs: str = "", files: Files | None = None
) -> Package:
    """An rpm that installs Debian's real program, and leaves its services off as an rpm would."""
    return Package(name, version, {"Depends": needs}, files or {}, f"/opt/lab/bin/unwrap '{debs}' '{units}'")


def docker(name: str, files: Files | None = None) -> Package:
    debs = "docker.io" if DEBIAN == "12" else "docker.io docker-cli"
    return wrapper(name, "20.10.24-1", debs, "docker.service docker.socket", files=files)


def docker_for_rhel10() -> Package:
    """The real one fails at its first iptables rule without this module. A node's Docker makes no such rule."""
    needs_module = "[Service]\nExecStartPre=/opt/lab/bin/modprobe xt_addrtype\n"
    return docker("docker-ce", {"usr/lib/systemd/system/docker.service.d/lab.conf": needs_module})


def _release(name: str, identity: str) -> Package:
    key = f"etc/pki/rpm-gpg/{identity}"
    repo = f"[{identity}]\nname={identity}\nbaseurl=http://repo/rpm/{identity}\ngpgcheck=1\ngpgkey=file:///{key}\n"
    return Package(name, "1-1", files={f"etc/yum.repos.d/{identity}.repo": repo, key: keys.SIGNING_ARMORED.read_text()})


def base_system(system: str) -> Iterator[Package]:
    locks: Files = {"etc/dnf/plugins/versionlock.list": ""}
    yield wrapper("python3-dnf-plugin-versionlock", "4.3.0-1", "dnf-plugins-core", files=locks)
    if system == "amzn2023":
        yield from (
            docker("docker"),
            wrapper("dkms", "3.0.10-1", "dkms gcc"),
            _release("nvidia-repo-s3", "amazonlinux-nvidia"),
        )
        yield Package("nvidia-release", "2023-4", {"Depends": "nvidia-repo-s3"})
    else:
        yield from (wrapper("munge", "0.5.15-1", "munge", "munge"), _release("epel-release", "epel"))


def epel() -> Iterator[Package]:
    slurm = "22.05.8-1" if DEBIAN == "12" else "24.11.5-1"
    yield wrapper("dkms", "3.0.10-1", "dkms gcc", needs="(kernel-devel-matched if kernel-core)")
    yield wrapper("slurm", slurm, "slurm-client", needs="munge")
    yield wrapper("slurm-slurmd", slurm, "slurmd", "slurmd", needs="slurm")
