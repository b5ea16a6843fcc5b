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
