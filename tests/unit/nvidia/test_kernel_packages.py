from types import SimpleNamespace

import pytest

from ansible_collections.gpufleet.cluster.plugins.module_utils._host.host import Host
from ansible_collections.gpufleet.cluster.plugins.module_utils._host.plan import Plan
from ansible_collections.gpufleet.cluster.plugins.module_utils._host.system import System
from ansible_collections.gpufleet.cluster.plugins.module_utils._nvidia.driver.kernel_packages import (
    Kernels,
    tracking_headers_or_hold,
)
from ansible_collections.gpufleet.cluster.plugins.module_utils._packages.packages import Candidate, Installed, matches

ROCKY, UBUNTU = System("rhel", "9", "aarch64"), System("ubuntu", "24.04", "x86_64")
BUILT, NEWER = "5.14.0-9999.el9", "5.14.0-10000.el9"


def kernels_of(root, system, installed, available):
    candidates = [
        Candidate(name, version, "") for name in available.split() for version in (NEWER, BUILT, "5.14.0-1.el9")
    ]
    return Kernels(
        SimpleNamespace(
            host=Host(root),
            system=system,
            installed={name: Installed(BUILT) for name in installed.split()},
            has=lambda name: name in installed.split(),
            candidates=lambda patterns: [candidate for candidate in candidates if matches(candidate.name, patterns)],
        )
    )


@pytest.mark.parametrize(
    ("release", "names"),
    [
        (f"{BUILT}.aarch64", [f"kernel-devel-{BUILT}"]),
        (f"{BUILT}.aarch64+64k", [f"kernel-64k-devel-{BUILT}"]),
        ("5.14.0-2.el9.aarch64", None),
    ],
)
def test_rpm_headers_are_those_of_that_very_kernel(tmp_path, release, names):
    kernels = kernels_of(
        tmp_path, ROCKY, "kernel-core kernel-64k-core", "kernel-devel kernel-devel-matched kernel-64k-devel"
    )
    assert kernels.headers(release) == names


@pytest.mark.parametrize(
    ("available", "name"),
    [("kernel-devel", "kernel-devel"), ("kernel-devel kernel6.12-devel", "kernel6.12-devel")],
)
def test_amazons_headers_are_found_under_either_name(tmp_path, available, name):
    kernels = kernels_of(tmp_path, System("amzn", "2023", "x86_64"), "kernel6.12", available)
    assert kernels.headers(f"{BUILT}.x86_64") == [f"{name}-{BUILT}"]


@pytest.mark.parametrize(
    ("installed", "names"),
    [
        ("kernel-core kernel-devel kernel-modules-core", [f"kernel-devel-matched-{BUILT}"]),
        ("kernel-core kernel-64k-core", [f"kernel-64k-devel-matched-{BUILT}", f"kernel-devel-matched-{BUILT}"]),
        ("kernel-core kernel-devel-matched", []),
        ("kernel6.12", []),
    ],
)
def test_dkms_gets_the_matched_headers_of_an_installed_kernel_of_each_kind(tmp_path, installed, names):
    kernels = kernels_of(tmp_path, ROCKY, installed, "kernel-devel-matched kernel-64k-devel-matched")
    assert kernels.matched_headers([f"{BUILT}.aarch64"]) == names


@pytest.mark.parametrize(("more", "names"), [("", [f"kernel-modules-extra-{BUILT}"]), ("kernel-modules-extra", [])])
def test_extra_modules_are_asked_for_once_even_if_they_lack_the_module(tmp_path, more, names):
    kernels = kernels_of(tmp_path, ROCKY, f"kernel-core {more}", "kernel-modules-extra")
    assert kernels.extra_modules(f"{BUILT}.aarch64", ["ib_umad"]) == names


@pytest.mark.parametrize(
    ("installed", "tracking_headers"),
    [
        ("linux-image-aws linux-image-6.8.0-1-aws linux-image-extra-virtual", {"linux-headers-aws": BUILT}),
        ("linux-image-aws linux-headers-aws", {}),
        ("linux-image-unsigned-6.8.0-1-aws", {}),
        ("linux-image-ours", None),
    ],
)
def test_headers_follow_each_metapackage_that_has_them(tmp_path, installed, tracking_headers):
    assert kernels_of(tmp_path, UBUNTU, installed, "linux-headers-aws").tracking_headers() == tracking_headers


@pytest.mark.parametrize(("policy", "is_held"), [("auto", True), ("follow", False)])
def test_auto_holds_the_kernel_where_following_would_bring_a_new_one(tmp_path, policy, is_held):
    kernels, plan = kernels_of(tmp_path, UBUNTU, "linux-image-aws", "linux-image-aws linux-headers-aws"), Plan()
    kernels.packages.brings_kernel = lambda _: True
    assert (tracking_headers_or_hold(plan, kernels, policy, rebuilt=True) is None) == is_held
    assert (f"apt-get install linux-image-aws={NEWER} linux-headers-aws={NEWER}" in str(plan.warnings)) == is_held


def test_a_hold_covers_the_metapackages_of_prebuilt_modules_since_they_bring_kernels(tmp_path):
    held = ["linux-image-aws", "linux-modules-nvidia-580-server-open-aws", "linux-modules-nvidia-580-generic-hwe-22.04"]
    kernels, holds = kernels_of(tmp_path, UBUNTU, "", ""), {}
    kernels.packages.planned_versions = dict.fromkeys([*held, "linux-modules-nvidia-580-server-6.8.0-1-aws"], "1")
    kernels.packages.hold = lambda _plan, _label, versions: holds.update(versions)
    kernels.hold(Plan(), ["6.8.0-1-aws"])
    assert list(holds) == held
