"""What a simulated transaction may bring, and what the plan says of it."""

import pytest

from ansible_collections.gpufleet.cluster.plugins.module_utils._host.errors import Refusal
from ansible_collections.gpufleet.cluster.plugins.module_utils._host.host import Host
from ansible_collections.gpufleet.cluster.plugins.module_utils._host.plan import Plan
from ansible_collections.gpufleet.cluster.plugins.module_utils._host.system import System
from ansible_collections.gpufleet.cluster.plugins.module_utils._packages import kernel_images
from ansible_collections.gpufleet.cluster.plugins.module_utils._packages.apt.apt_plan import Apt
from ansible_collections.gpufleet.cluster.plugins.module_utils._packages.packages import (
    Packages,
    Simulation,
    any_version,
)

RUNNING = "6.12.48+deb13-amd64"


class Bringing(Apt):
    def __init__(self, root, installs):
        Packages.__init__(self, Host(root, kernel_release=RUNNING), System("debian", "13", "x86_64"), {})
        self.installs = installs

    def _simulate(self, plan, transaction):
        return Simulation(self.installs, ())


@pytest.mark.parametrize(
    ("name", "is_kernel"),
    [
        *((name, True) for name in ("kernel", "kernel-core", "kernel6.12", "kernel-64k-core", "kernel-rt-debug-core")),
        *((name, True) for name in ("kernel-uki-virt", "linux-image-unsigned-6.8.0-1-aws", "linux-image-6.8.0-1-aws")),
        ("linux-image-6.12.117+deb13-cloud-amd64-unsigned", True),
        *((name, False) for name in ("kernel-devel", "kernel-devel-matched", "kernel-modules-core", "kernel-headers")),
        *((name, False) for name in ("linux-image-aws", "linux-headers-6.8.0-1-aws", "kernel-srpm-macros")),
    ],
)
def test_which_packages_are_kernels(name, is_kernel):
    assert kernel_images.new_ones({name: "2-1"}, {}, "1-1.x86_64") == [f"{name}=2-1"] * is_kernel


@pytest.mark.parametrize(
    ("name", "version", "installed", "running", "is_new"),
    [
        ("linux-image-6.1.0-9-amd64", "6.1.27-1", None, "6.1.0-9-amd64", False),
        ("linux-image-6.1.0-9-amd64", "6.1.27-1", "6.1.27-1", "6.1.0-8-amd64", False),
        ("linux-image-6.1.0-9-amd64", "6.1.27-2", "6.1.27-1", "6.1.0-9-amd64", True),
        ("kernel6.12", "1:6.12.40-63.amzn2023", None, "6.12.40-63.amzn2023.x86_64", False),
        ("kernel-core", "5.14.0-503.el9", "5.14.0-70.el9", "5.14.0-70.el9.x86_64", True),
    ],
)
def test_the_running_kernel_and_an_unfinished_one_are_not_new(name, version, installed, running, is_new):
    assert bool(kernel_images.new_ones({name: version}, {name: installed} if installed else {}, running)) == is_new


def test_a_kernel_as_a_dependency_is_refused_before_it_is_planned(tmp_path):
    plan = Plan()
    with pytest.raises(Refusal, match=r"nobody asked for, as a dependency: linux-image-9\.9\.9-amd64=9\.9\.9-1"):
        Bringing(tmp_path, {"dkms": "3", "linux-image-9.9.9-amd64": "9.9.9-1"}).install(plan, any_version(["dkms"]))
    assert (plan.changes, bool(plan.packages)) == ([], False)


def test_the_plan_names_what_dependencies_bring(tmp_path):
    plan, image = Plan(), f"linux-image-{RUNNING}"
    brought = {"patch": "2.8-2", "dkms": "3", "kernel-devel": "5-1", image: "1"}
    Bringing(tmp_path, brought).install(plan, any_version(["dkms", "kernel-devel-5-1"]))
    assert plan.texts == ["install dkms, kernel-devel-5-1", f"install as dependencies {image}=1, patch=2.8-2"]
