import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ansible_collections.gpufleet.cluster.plugins.module_utils._host.apt_index import Offer
from ansible_collections.gpufleet.cluster.plugins.module_utils._host.dpkg import Installed
from ansible_collections.gpufleet.cluster.plugins.module_utils._host.errors import Refusal
from ansible_collections.gpufleet.cluster.plugins.module_utils._host.system import System
from ansible_collections.gpufleet.cluster.plugins.module_utils._host.versions import Version
from ansible_collections.gpufleet.cluster.plugins.module_utils._nvidia import (
    driver_packages,
    driver_source,
    toolkit_plan,
)
from ansible_collections.gpufleet.cluster.plugins.module_utils._nvidia.choice import Driver
from tests.support.samples import samples

COMMON = "nvidia-kernel-dkms nvidia-kernel-open-dkms libcuda1 libnvidia-ml1 nvidia-modprobe cuda-drivers nvidia-open"
NAMES = {
    "550.90.07": f"{COMMON} nvidia-smi nvidia-alternative nvidia-fabricmanager-550".split(),
    "580.65.06": f"{COMMON} nvidia-driver-cuda nvidia-fabricmanager".split(),
    "595.71.05": f"{COMMON} nvidia-driver-cuda nvidia-fabricmanager".split(),
}
OFFERS = [
    Offer(name, f"{version}-{revision}", "repo") for version in NAMES for revision in (2, 1) for name in NAMES[version]
]
BYSTANDERS = {"nvidia-container-toolkit": Installed("1.20.2-1"), "libnvjitlink-12-4": Installed("12.4.127-1")}


def driver(version, kernel_module="open"):
    return Driver(Version.of(version), kernel_module)


@given(
    former=st.lists(st.sampled_from(OFFERS)),
    target=st.builds(driver, st.sampled_from(sorted(NAMES)), st.sampled_from(["open", "proprietary"])),
    fabric=st.booleans(),
)
def test_any_mixture_ends_as_one_whole_driver(former, target, fabric):
    packages = {**BYSTANDERS, **{offer.name: Installed(offer.version) for offer in former}}
    for argument in driver_packages.transaction(packages, OFFERS, target, fabric):
        if argument.endswith("-"):
            del packages[argument[:-1]]
        else:
            packages[argument.partition("=")[0]] = Installed(argument.partition("=")[2])
    assert driver_packages.installed_drivers(packages) == [target]
    assert driver_packages.is_whole(packages, target)
    assert {
        name: package for name, package in packages.items() if package.version != f"{target.version}-2"
    } == BYSTANDERS
    assert not fabric or driver_packages.has(packages, driver_packages.FABRIC_MANAGER, target.version)


def test_a_repository_without_fabric_manager_is_refused_for_a_switch():
    offers = [offer for offer in OFFERS if "fabric" not in offer.name]
    with pytest.raises(Refusal, match=r"fabric manager at exactly 580\.65\.06"):
        driver_packages.transaction({}, offers, driver("580.65.06"), fabric=True)


def test_strays_are_driver_packages_at_another_version():
    installs = {
        "libcuda1": "610.57.04-1",
        "nvidia-smi": "580.65.06-1",
        "nvidia-persistenced": "535.1.1-1",
        "dkms": "3.0",
    }
    assert driver_packages.strays(installs, driver("580.65.06")) == ["libcuda1 610.57.04-1"]


@pytest.mark.parametrize("path", samples("nvidia/apt/*.Packages"))
def test_every_driver_in_debians_index_has_a_whole_set(path):
    stanzas = re.findall(r"(?ms)^Package: (\S+)$.*?^Version: (\S+)$", path.read_text())
    offers = [Offer(name, version, "debian") for name, version in stanzas]
    drivers = {found for offer in offers if (found := driver_packages.driver_of(offer.name, offer.version))}
    assert len(drivers) >= 3
    for each in drivers:
        chosen = dict(argument.split("=") for argument in driver_packages.transaction({}, offers, each, False))
        assert driver_packages.is_whole({name: Installed(version) for name, version in chosen.items()}, each)


@pytest.mark.parametrize(
    ("release", "machine", "key"),
    [("12", "x86_64", "debian12/x86_64/3bf863cc.pub"), ("13", "aarch64", "debian13/sbsa/8793F200.pub")],
)
def test_each_release_has_its_own_repository_and_key(release, machine, key):
    repository = driver_source.nvidia_repository("https://mirror/repos/", "", System(release, machine, "6.1"))
    assert repository.key_url == f"https://mirror/repos/{key}"
    assert repository.fingerprint.endswith(key[-12:-4].upper())


def test_the_toolkit_is_the_newest_whole_release():
    offers = [
        Offer(name, version, "repo")
        for name in toolkit_plan.PACKAGES
        for version in ("1.9.0-1", "1.20.2-1", "1.21.0~rc.1-1")
    ]
    offers.append(Offer(toolkit_plan.PACKAGES[0], "1.22.0-1", "repo"))
    assert toolkit_plan.choose(offers, None, "repo") == "1.20.2-1"
    assert toolkit_plan.choose(offers, Version.of("1.9"), "repo") == "1.9.0-1"
    with pytest.raises(Refusal, match=r"It has: 1\.9\.0, 1\.20\.2"):
        toolkit_plan.choose(offers, Version.of("1.2"), "repo")
