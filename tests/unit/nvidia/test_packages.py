import re

import pytest

from ansible_collections.gpufleet.cluster.plugins.module_utils._host.errors import Refusal
from ansible_collections.gpufleet.cluster.plugins.module_utils._host.system import System
from ansible_collections.gpufleet.cluster.plugins.module_utils._host.versions import Version
from ansible_collections.gpufleet.cluster.plugins.module_utils._nvidia.cuda import cuda_plan
from ansible_collections.gpufleet.cluster.plugins.module_utils._nvidia.driver import (
    driver_packages,
    driver_set,
    driver_source,
)
from ansible_collections.gpufleet.cluster.plugins.module_utils._nvidia.driver.choice import Driver, DriverRequirements
from ansible_collections.gpufleet.cluster.plugins.module_utils._nvidia.toolkit import toolkit_plan
from ansible_collections.gpufleet.cluster.plugins.module_utils._packages.packages import Candidate, Installed
from tests.support.samples import samples


def test_mismatched_packages_are_driver_packages_at_another_version():
    installs = {"libcuda1": "610.57.04-1", "nvidia-smi": "580.65.06-1", "nvidia-persistenced": "535.1.1-1"}
    installs |= {"dkms": "3.0", "cuda-compat-13-1": "590.48.01-1"}
    assert driver_packages.mismatched(installs, Driver(Version.of("580.65.06"), "open")) == ["libcuda1 610.57.04-1"]


@pytest.mark.parametrize("path", samples("nvidia/apt/*.Packages"))
def test_every_driver_in_debians_index_has_a_whole_set(path):
    stanzas = re.findall(r"(?ms)^Package: (\S+)$.*?^Version: (\S+)$", path.read_text())
    candidates = [Candidate(name, version, "debian") for name, version in stanzas]
    drivers = {
        found for candidate in candidates if (found := driver_packages.driver_of(candidate.name, candidate.version))
    }
    assert len(drivers) >= 3
    for each in drivers:
        requirements = DriverRequirements((), None, each.version, each.kernel_module)
        chosen = driver_set.decide(
            requirements, driver_set.PackageState({}), lambda _: candidates, ""
        ).transaction.install
        assert driver_packages.is_complete({name: Installed(version) for name, version in chosen.items()}, each)


@pytest.mark.parametrize(
    ("system", "key"),
    [
        (System("debian", "12", "x86_64"), "debian12/x86_64/3bf863cc.pub"),
        (System("debian", "13", "aarch64"), "debian13/sbsa/8793F200.pub"),
        (System("ubuntu", "22.04", "aarch64"), "ubuntu2204/sbsa/3bf863cc.pub"),
        (System("rhel", "8", "x86_64"), "rhel8/x86_64/D42D0685.pub"),
        (System("rhel", "10", "x86_64"), "rhel10/x86_64/CDF6BA43.pub"),
        (System("amzn", "2023", "aarch64"), "amzn2023/sbsa/D42D0685.pub"),
    ],
)
def test_each_release_has_its_own_repository_and_key(system, key):
    repository = driver_source.nvidia_repository("https://mirror/repos/", "", "", system)
    assert repository.key_url == f"https://mirror/repos/{key}"
    assert repository.fingerprint.endswith(key[-12:-4].upper())


def test_the_toolkit_is_the_newest_whole_release():
    candidates = [
        Candidate(name, version, "repo")
        for name in toolkit_plan.PACKAGES
        for version in ("1.9.0-1", "1.20.2-1", "1.21.0~rc.1-1")
    ]
    candidates.append(Candidate(toolkit_plan.PACKAGES[0], "1.22.0-1", "repo"))
    assert toolkit_plan.choose(candidates, None, "repo") == "1.20.2-1"
    assert toolkit_plan.choose(candidates, Version.of("1.9"), "repo") == "1.9.0-1"
    with pytest.raises(Refusal, match=r"It has: 1\.9\.0, 1\.20\.2"):
        toolkit_plan.choose(candidates, Version.of("1.2"), "repo")


CUDA = [
    candidate
    for release, cublas in (("12.4.1", "12.4.5.8"), ("12.4.0", "12.4.2.65"))
    for candidate in (
        Candidate(
            "cuda-toolkit-12-4", f"{release}-1", "", min_versions=(("cuda-libraries-12-4", release), ("libc6", "2.17"))
        ),
        Candidate("cuda-libraries-12-4", f"{release}-1", "", min_versions=(("libcublas-12-4", cublas),)),
        Candidate("libcublas-12-4", f"{cublas}-1", ""),
    )
]


@pytest.mark.parametrize(("wanted", "cublas"), [("12.4", "12.4.5.8-1"), ("12.4.0", "12.4.2.65-1")])
def test_every_part_of_a_cuda_toolkit_is_of_the_update_that_is_asked_for(wanted, cublas):
    chosen = cuda_plan.toolkit(CUDA, Version.of(wanted))
    assert (len(chosen), chosen["libcublas-12-4"]) == (3, cublas)


def test_a_cuda_update_that_does_not_exist_is_refused_with_those_that_do():
    with pytest.raises(Refusal, match=r"They have: 12\.4\.0, 12\.4\.1"):
        cuda_plan.toolkit(CUDA, Version.of("12.4.2"))
