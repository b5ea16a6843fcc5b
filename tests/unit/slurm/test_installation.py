import re
from pathlib import Path

import pytest

from ansible_collections.gpufleet.cluster.plugins.module_utils._host.host import Host
from ansible_collections.gpufleet.cluster.plugins.module_utils._slurm.client import installation


def touch(path):
    path.parent.mkdir(parents=True)
    path.touch()


@pytest.mark.parametrize("folder", ["lib/slurm", "lib64/slurm", "lib/x86_64-linux-gnu/slurm-wlm"])
def test_the_nvml_plugin_counts_only_for_the_slurmd_that_it_came_with(tmp_path, folder):
    build, usr = tmp_path / "opt/slurm[1]", tmp_path / "usr"
    touch(build / folder / "gpu_nvml.so")
    touch(build / "sbin/slurmd")
    (usr / "sbin").mkdir(parents=True)
    assert (installation.has_nvml(Host(tmp_path), "/opt/slurm[1]"), installation.has_nvml(Host(tmp_path), "/usr")) == (
        True,
        False,
    )
    (usr / "sbin/slurmd").symlink_to(build / "sbin/slurmd")
    assert installation.has_nvml(Host(tmp_path), "/usr")


@pytest.mark.parametrize(
    ("release", "library_loads", "finds"), [("23.11.4", 1, 1), ("23.11.4", 0, 0), ("24.05.5", 0, 1)]
)
def test_an_older_slurmd_finds_gpus_only_if_nvmls_development_name_loads(tmp_path, release, library_loads, finds):
    host = Host(tmp_path, {"PATH": str(tmp_path / "bin"), "LD_LIBRARY_PATH": str(tmp_path)})
    host.replace("/bin/slurmd", f"#!/bin/sh\necho slurm {release}\n".encode(), 0o755)
    host.replace("/usr/lib/slurm/gpu_nvml.so", b"")
    if library_loads:
        (tmp_path / "libnvidia-ml.so").symlink_to(
            re.search(r"/\S*/libc[.-]\S*", Path("/proc/self/maps").read_text())[0]
        )
    else:
        # It hides a real one.
        (tmp_path / "libnvidia-ml.so").write_text("no library")
    assert ("nvml" in installation.detection(host, "/usr").finds_gpus) == finds
