"""What the driver's and CUDA's plans refuse, with a fake of apt's answers."""

from types import SimpleNamespace

import pytest

from ansible_collections.gpufleet.cluster.plugins.module_utils._host.errors import Refusal
from ansible_collections.gpufleet.cluster.plugins.module_utils._host.plan import Plan
from ansible_collections.gpufleet.cluster.plugins.module_utils._host.system import System
from ansible_collections.gpufleet.cluster.plugins.module_utils._host.versions import Version
from ansible_collections.gpufleet.cluster.plugins.module_utils._nvidia.cuda import cuda_plan
from ansible_collections.gpufleet.cluster.plugins.module_utils._nvidia.driver import driver_install
from ansible_collections.gpufleet.cluster.plugins.module_utils._nvidia.driver.choice import DriverRequirements
from ansible_collections.gpufleet.cluster.plugins.module_utils._nvidia.gpu import hardware
from ansible_collections.gpufleet.cluster.plugins.module_utils._nvidia.gpu.facts import Facts
from ansible_collections.gpufleet.cluster.plugins.module_utils._nvidia.gpu.kernel import Kernel
from ansible_collections.gpufleet.cluster.plugins.module_utils._packages.apt import apt_plan
from ansible_collections.gpufleet.cluster.plugins.module_utils._packages.packages import (
    Candidate,
    Installed,
    Simulation,
)
from tests.support.gpu_host import GpuHost

DRIVER = dict.fromkeys(("nvidia-kernel-open-dkms", "nvidia-driver-cuda", "libcuda1"), "580.65.06-1")
TOOLKIT = {"cuda-toolkit-12-4": "12.4.1-1"}


@pytest.fixture
def host(tmp_path):
    return GpuHost(tmp_path).host


@pytest.fixture
def source(host, tmp_path, monkeypatch):
    def make(installed=None, available=None, brings=None):
        packages = {name: Installed(version) for name, version in (installed or {}).items()}
        candidates = [Candidate(name, version, "") for name, version in (available or {}).items()]
        monkeypatch.setattr(apt_plan.dpkg, "installed", lambda *_: packages)
        monkeypatch.setattr(apt_plan.Index, "simulate", lambda *_: Simulation({**available, **(brings or {})}, ()))
        apt = apt_plan.Apt(host, System("debian", "12", "x86_64"), tmp_path / "index")
        return SimpleNamespace(
            plan=Plan(),
            packages=apt,
            prebuilt=False,
            driver_candidates=lambda _: candidates,
            cuda_candidates=lambda _: candidates,
        )

    return make


@pytest.mark.parametrize(("gpu", "on_the_bus"), [("g6f.large", False), ("L4", True)])
def test_a_slice_of_a_gpu_keeps_the_driver_that_it_has_and_gets_none(source, gpu, on_the_bus):
    request = SimpleNamespace(persistence=False, fabrics=lambda _: frozenset())
    asked = request, DriverRequirements((hardware.identify(gpu),)), Facts(Kernel("6.1", needs_grid=on_the_bus), ())
    assert not driver_install.decide(*asked, source(installed=DRIVER), ["6.1"]).transaction
    with pytest.raises(Refusal, match="GRID driver"):
        driver_install.decide(*asked, source(available=DRIVER), ["6.1"])


def test_cuda_never_brings_a_driver(source):
    with pytest.raises(Refusal, match="would bring libcuda1"):
        cuda_plan.add(source(available=TOOLKIT, brings={"libcuda1": "610.57.04-1"}), [Version.of("12.4")], None, list)


def test_a_toolkit_is_added_under_a_job_but_not_replaced(source):
    wanted, fresh = [Version.of("12.4.1")], source(available=TOOLKIT)
    cuda_plan.add(fresh, wanted, None, lambda: ["Slurm job 7"])
    assert fresh.plan.packages.install == TOOLKIT
    with pytest.raises(Refusal, match="cuda-toolkit-12-4 cannot be replaced under Slurm job 7"):
        cuda_plan.add(source({"cuda-toolkit-12-4": "12.4.0-1"}, TOOLKIT), wanted, None, lambda: ["Slurm job 7"])


def test_forward_compatibility_that_no_repository_has_is_refused(source):
    with pytest.raises(Refusal, match="No repository has cuda-compat-13-0"):
        cuda_plan.add(source(), [], Version.of("13.0"), list)


def test_a_toolkit_that_is_not_from_packages_is_kept_unless_it_is_another_update(source, tmp_path):
    (tmp_path / "usr/local/cuda-12.4/bin").mkdir(parents=True)
    (tmp_path / "usr/local/cuda-12.4/bin/nvcc").touch()
    (tmp_path / "usr/local/cuda-12.4/version.json").write_text('{"cuda": {"version": "12.4.0"}}')
    kept = source(available=TOOLKIT)
    cuda_plan.add(kept, [Version.of("12.4")], None, list)
    assert not kept.plan.packages
    with pytest.raises(Refusal, match=r"another update than 12\.4\.1"):
        cuda_plan.add(source(available=TOOLKIT), [Version.of("12.4.1")], None, list)
