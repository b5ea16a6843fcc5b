"""The files that release 1.2.0 put on hosts. Most are only compared, and a new text would disturb a working host."""

import os
import shutil
import subprocess
import sys
import zipfile
from types import SimpleNamespace

from ansible_collections.gpufleet.cluster.plugins.module_utils._audit import software
from ansible_collections.gpufleet.cluster.plugins.module_utils._docker import daemon_json
from ansible_collections.gpufleet.cluster.plugins.module_utils._ecs import config as ecs_config
from ansible_collections.gpufleet.cluster.plugins.module_utils._ecs import sharing
from ansible_collections.gpufleet.cluster.plugins.module_utils._health_agent import layout
from ansible_collections.gpufleet.cluster.plugins.module_utils._host import envfile, files
from ansible_collections.gpufleet.cluster.plugins.module_utils._host.host import Host
from ansible_collections.gpufleet.cluster.plugins.module_utils._host.versions import Version
from ansible_collections.gpufleet.cluster.plugins.module_utils._nvidia.cuda import cuda_plan
from ansible_collections.gpufleet.cluster.plugins.module_utils._nvidia.driver import driver_plan, module_files
from ansible_collections.gpufleet.cluster.plugins.module_utils._nvidia.gpu import kernel
from ansible_collections.gpufleet.cluster.plugins.module_utils._nvidia.toolkit import toolkit_plan
from ansible_collections.gpufleet.cluster.plugins.module_utils._packages import openpgp
from ansible_collections.gpufleet.cluster.plugins.module_utils._packages.apt import apt_plan, apt_sources
from ansible_collections.gpufleet.cluster.plugins.module_utils._packages.dnf import dnf_plan, versionlock
from ansible_collections.gpufleet.cluster.plugins.module_utils._packages.packages import Repository
from ansible_collections.gpufleet.cluster.plugins.module_utils._slurm import gres
from ansible_collections.gpufleet.cluster.plugins.module_utils._slurm.controller import controller_info, own_files
from ansible_collections.gpufleet.cluster.plugins.module_utils._slurm.node import drop_in
from ansible_collections.gpufleet.cluster.plugins.module_utils._slurm.node.cluster_config import ClusterConfig
from ansible_collections.gpufleet.cluster.plugins.module_utils._slurm.node.options import Options
from lab.settings import CHECKOUT
from tests.support.gpu_host import GpuHost
from tests.support.stored import FOLDER, path_on_host, reads, reads_as

FINGERPRINT = "9DC2459CAF29C722B95C8F2D395A33BE59120184"
PINS, SOURCES = "etc/apt/preferences.d/00-gpufleet", "etc/apt/sources.list.d"


def texts_by_path(host):
    return {
        **layout.scripts(host),
        **layout.units(),
        drop_in.PATH: drop_in.text("/etc/slurm/slurm.conf"),
        sharing.MPS_FILE: sharing.MPS_UNIT,
        driver_plan.PERSISTENCE_FILE: driver_plan.PERSISTENCE_DROP_IN,
        module_files.BLACKLIST_FILE: module_files.BLACKLIST,
        module_files.OPTIONS_FILE: module_files.options_text({"NVreg_RestrictProfilingToAdminUsers": 0}),
        cuda_plan.PROFILE: cuda_plan._profile(Version.of("12.4.0"), None),
    }


@reads(
    "hosts/debian/etc/modprobe.d/gpufleet-nouveau.conf",
    "hosts/debian/etc/modprobe.d/gpufleet-nvidia.conf",
    "hosts/ecs/etc/systemd/system/nvidia-mps.service",
    "hosts/rocky/etc/profile.d/gpufleet-cuda.sh",
    "hosts/rocky/etc/systemd/system/gpufleet-health.service",
    "hosts/rocky/etc/systemd/system/gpufleet-health.timer",
    "hosts/rocky/etc/systemd/system/slurmd.service.d/gpufleet.conf",
    "hosts/rocky/usr/local/sbin/gpufleet-health",
    "hosts/rocky/usr/local/sbin/gpufleet-health-hook",
    "hosts/rocky/usr/local/sbin/gpufleet-prolog",
    "hosts/ubuntu/etc/systemd/system/nvidia-persistenced.service.d/gpufleet.conf",
)
def test_a_unit_script_or_module_option_needs_no_rewrite(file, tmp_path):
    (tmp_path / "usr/bin").mkdir(parents=True)
    (tmp_path / "usr/bin/python3").symlink_to(sys.executable)
    assert texts_by_path(Host(tmp_path))[path_on_host(file)] == file.read_text()


@reads_as(
    {
        "hosts/rocky/run/gpufleet/module-options-pending": module_files.OPTIONS_PENDING,
        "hosts/controller/var/lib/gpufleet/slurm-config-unread": str(controller_info.UNFINISHED),
    }
)
def test_a_marker_is_looked_for_where_it_was_put(file, expected):
    assert (path_on_host(file), file.read_text()) == (expected, "")


@reads("hosts/debian/etc/modules-load.d/gpufleet-nvidia.conf")
def test_a_module_that_loads_at_boot_is_kept(file):
    assert path_on_host(file) == module_files.LOAD_FILE
    kept = module_files.peer_modules(Host(FOLDER / "hosts/debian"), kernel.Kernel("6.1"), "6.1", "auto")
    assert kept == ["nvidia-peermem"]


@reads("hosts/rocky/usr/local/lib/gpufleet/health.pyz")
def test_the_former_health_program_takes_the_commands_that_the_units_give(file):
    """It stays on a node until site runs there."""
    assert path_on_host(file) == layout.ZIPAPP
    assert zipfile.ZipFile(file).testzip() is None
    usage = subprocess.run([sys.executable, "-I", file, "--help"], capture_output=True, text=True, timeout=60).stdout
    callers = "".join([*layout.units().values(), *layout.scripts(Host(FOLDER / "hosts/rocky")).values()]).splitlines()
    words = {line.split()[-1] for line in callers if f"{layout.COMMAND} " in line}
    assert words == {"check", "prolog"}
    assert all(word in usage for word in words)


@reads(f"hosts/debian/{PINS}-nvidia-driver.pref", "hosts/rocky/etc/dnf/plugins/versionlock.list")
def test_the_drivers_pin_is_found(file):
    root = FOLDER.joinpath(*file.relative_to(FOLDER).parts[:2])
    assert software.driver_pin(Host(root), {}, None) == "550.107.02"


@reads_as(
    {
        f"hosts/debian/{PINS}-cuda.pref": (
            "cuda",
            {
                "cuda-compiler-12-4": "12.4.0-1",
                "cuda-nvcc-12-4": "12.4.99-1",
                "cuda-toolkit-12-4": "12.4.0-1",
                "cuda-toolkit-12-4-config-common": "12.4.131-1",
            },
        ),
        f"hosts/debian/{PINS}-kernel.pref": (
            "kernel",
            {"linux-image-amd64": "6.1.98-1", "linux-headers-amd64": "6.1.98-1"},
        ),
        f"hosts/ubuntu/{PINS}-nvidia-fabric.pref": ("nvidia-fabric", {"nvlsm": "2025.06.5-1"}),
        f"hosts/debian/{PINS}-nvidia-container-toolkit.pref": (
            "nvidia-container-toolkit",
            {" ".join(toolkit_plan.PACKAGES): "1.19.1-*"},
        ),
    }
)
def test_an_apt_pin_keeps_its_place_and_text(file, expected):
    label, versions = expected
    assert (apt_plan.pin_file(label), apt_plan._pins(versions.items())) == (path_on_host(file), file.read_text())


@reads("hosts/rocky/etc/dnf/plugins/versionlock.list")
def test_dnfs_locks_are_all_ours(file):
    text = file.read_text()
    labels = ("nvidia-driver", "kernel", "cuda", "nvidia-container-toolkit")
    assert [len(versionlock.block_of(text, label).split()) for label in labels] == [9, 2, 4, 4]
    kernels = versionlock.lines([("kernel", "5.14.0-70.el9"), ("kernel-devel", "5.14.0-70.el9")])
    assert versionlock.block_of(text, "kernel") == kernels
    assert versionlock.locked_by_others(text, ["kernel", "nvidia-driver", "cuda-nvcc-12-4"]) == set()


@reads_as(
    {
        f"hosts/debian/{SOURCES}/cuda-debian12-x86_64.list": ("http://repo/cuda/debian12/x86_64", "/", ()),
        f"hosts/debian/{SOURCES}/nvidia-container-toolkit.list": (
            "http://repo/libnvidia-container/stable/deb/amd64",
            "/",
            (),
        ),
        f"hosts/debian/{SOURCES}/gpufleet-debian-components.sources": ("http://repo/debian", "bookworm", ("contrib",)),
        f"hosts/ubuntu/{SOURCES}/gpufleet-ubuntu-components.sources": (
            "http://repo/ubuntu",
            "noble",
            ("restricted", "multiverse"),
        ),
    }
)
def test_an_apt_source_is_read_and_known_as_ours(file, expected):
    [source] = apt_sources.parse(file.name, file.read_text())
    assert (source.uri.rstrip("/"), source.suite, source.components) == expected
    assert file.read_text().startswith(files.MANAGED)


@reads_as(
    {
        "hosts/debian/etc/apt/apt.conf.d/gpufleet-cuda-debian12-x86_64-proxy.conf": "cuda-debian12-x86_64",
        "hosts/debian/etc/apt/apt.conf.d/gpufleet-nvidia-container-toolkit-proxy.conf": "nvidia-container-toolkit",
    }
)
def test_a_proxy_setting_keeps_its_place_and_text(file, expected):
    wanted = {}
    apt = SimpleNamespace(_want_file=lambda _, path, text: wanted.update({path: text}))
    repository = SimpleNamespace(name=expected, url="http://repo/any", proxy="http://127.0.0.1:3128")
    apt_plan.Apt._use_proxy(apt, None, repository)
    assert wanted == {path_on_host(file): file.read_text()}


@reads_as(
    {
        "hosts/rocky/etc/yum.repos.d/gpufleet-cuda-rhel9-x86_64.repo": ("http://repo/cuda/rhel9/x86_64", "1"),
        "hosts/rocky/etc/yum.repos.d/gpufleet-nvidia-container-toolkit.repo": (
            "http://repo/libnvidia-container/stable/rpm/x86_64",
            "0",
        ),
    }
)
def test_a_dnf_repository_keeps_its_settings(file, expected):
    url, signs_packages = expected
    name, key = file.stem.removeprefix("gpufleet-"), f"/etc/pki/rpm-gpg/{file.stem}.asc"
    repository = Repository(name, url, f"{url}/key", FINGERPRINT, signs_packages=signs_packages == "1")
    assert set(dnf_plan._repo_file(file.stem, repository, key).splitlines()) >= set(file.read_text().splitlines())


@reads(
    "hosts/debian/etc/apt/keyrings/gpufleet-cuda-debian12-x86_64.asc",
    "hosts/rocky/etc/pki/rpm-gpg/gpufleet-cuda-rhel9-x86_64.asc",
)
def test_a_key_passes_its_check_and_needs_no_rewrite(file):
    assert openpgp.verified(file.read_text(), FINGERPRINT, file.name) == file.read_text()


@reads("hosts/rocky/etc/default/slurmd")
def test_a_dynamic_nodes_options_are_read(file):
    options = Options.parse(envfile.parse(file.read_text())["SLURMD_OPTIONS"])
    assert (options.dynamic, options.get("Gres"), options.get("RealMemory")) == (True, "gpu:h100:2", "23619")


@reads("hosts/debian/etc/slurm/gres.conf")
def test_a_nodes_gpu_lines_are_read_in_their_order(file):
    listed = [(gpu.file, gpu.kind) for gpu in gres.listed(file.read_text(), "gpu1")]
    assert listed == [("/dev/nvidia1", "t4"), ("/dev/nvidia0", "t4")]


@reads("hosts/controller/etc/slurm/slurm.conf", f"hosts/controller/etc/slurm/{own_files.NODES}")
def test_a_static_node_and_its_partition_are_known_as_ours(file):
    found = ClusterConfig.of(lambda name: (file.parent / name).read_text(), "gpu1", configless=False)
    assert (found.own_line, "train" in found.partitions) == (True, True)


@reads(f"hosts/controller/etc/slurm/{own_files.GRES}")
def test_a_configless_nodes_gpu_lines_are_read_and_kept(file):
    text = file.read_text()
    assert [gpu.file for gpu in gres.listed(text, "gpu2")] == ["/dev/nvidia1", "/dev/nvidia0"]
    assert (gres.shards(text, "gpu2"), own_files.with_nodes(text, own_files.lines_by_node(text))) == (8, text)


@reads("hosts/ecs/etc/ecs/ecs.config")
def test_the_ecs_settings_need_no_edit(file):
    settings = {"ECS_CLUSTER": "dev", "ECS_ENABLE_GPU_SUPPORT": "true"}
    assert ecs_config.parse(file.read_text()) == settings
    assert ecs_config.edit(file.read_text(), settings) == file.read_text()


@reads("hosts/ecs/etc/docker/daemon.json")
def test_dockers_runtime_is_read(file):
    config = daemon_json.parse(file.read_text(), file.name)
    assert config["runtimes"] == {"nvidia": {"path": "nvidia-container-runtime"}}
    assert daemon_json.render(config, file.read_text()) == file.read_text()


@reads(
    "hosts/controller/etc/systemd/system/gpufleet-signal-jobs.service",
    "hosts/controller/etc/systemd/system/gpufleet-signal-jobs.timer",
)
def test_the_signals_units_need_no_rewrite(file):
    assert (CHECKOUT / "roles/pcluster_capacity/files" / file.name).read_text() == file.read_text()


@reads("hosts/controller/usr/local/sbin/gpufleet-signal-jobs")
def test_the_signals_script_uses_the_same_files(file):
    script = (CHECKOUT / "roles/pcluster_capacity/files" / file.name).read_text()
    for path in ("in /etc/gpufleet/signals/*;", "sent=/var/lib/gpufleet/signalled\n"):
        assert (path in script, path in file.read_text()) == (True, True)


@reads(
    "hosts/controller/etc/gpufleet/signals/gpufleet-end-cr-0123456789abcdef0",
    "hosts/controller/var/lib/gpufleet/signalled",
)
def test_a_job_that_was_signalled_is_not_signalled_again(file, tmp_path):
    """Fake Slurm commands list the jobs 1 to 3, of which the first two have had their signal."""
    shutil.copytree(FOLDER / "hosts/controller", tmp_path, dirs_exist_ok=True)
    machine = GpuHost(tmp_path)
    machine.program("scontrol", "echo 'ReservationName=x StartTime=1798696384 Nodes=gpu1 NodeCnt=1'")
    machine.program("squeue", "echo 1:NONE 2:NONE 3:NONE")
    machine.program("date", "echo 1798696000")
    machine.program("scancel", "")
    script = (CHECKOUT / "roles/pcluster_capacity/files/gpufleet-signal-jobs").read_text()
    assert os.path.dirname(path_on_host(file)) in script
    moved = script.replace("/etc/gpufleet", f"{tmp_path}/etc/gpufleet").replace("/var/lib", f"{tmp_path}/var/lib")
    subprocess.run(["sh", "-c", moved], env={"PATH": machine.path}, check=True, timeout=60)
    assert machine.calls("scancel") == ["--batch --signal=USR1 3"]
