"""Ubuntu's signed modules, planned against the lab's fake archive."""

import re
from types import SimpleNamespace
from unittest import mock

import pytest

from ansible_collections.gpufleet.cluster.plugins.module_utils._host.errors import Refusal
from ansible_collections.gpufleet.cluster.plugins.module_utils._host.host import Host
from ansible_collections.gpufleet.cluster.plugins.module_utils._host.system import System
from ansible_collections.gpufleet.cluster.plugins.module_utils._host.versions import Version, natural
from ansible_collections.gpufleet.cluster.plugins.module_utils._nvidia.driver import (
    driver_packages,
    driver_set,
    prebuilt_install,
)
from ansible_collections.gpufleet.cluster.plugins.module_utils._nvidia.driver.choice import Driver, DriverRequirements
from ansible_collections.gpufleet.cluster.plugins.module_utils._nvidia.gpu import hardware
from ansible_collections.gpufleet.cluster.plugins.module_utils._packages.packages import Candidate, Installed, matches
from lab import repository
from lab.settings import KERNELS

OLD, NEW = KERNELS
with mock.patch("lab.standins.kernels.module", return_value=""):
    CANDIDATES = [
        Candidate(each.name, each.version, "", min_versions=tuple(re.findall(r"(\S+) \(>?= ([^)]+)\)", needs)))
        for each in sorted(repository.ubuntu_drivers("24.04"), key=lambda each: natural(each.version), reverse=True)
        for needs in [each.relations.get("Depends", "")]
    ]


class Machine:
    """It follows dependencies on nvidia-kernel-common, as apt does, and knows which modules its packages hold."""

    def __init__(self, tmp_path, monkeypatch):
        self.versions = {"linux-image-lab-amd64": "6.1.0-98"}
        for release in KERNELS:
            (tmp_path / "lib/modules" / release).mkdir(parents=True)
        self.host = Host(tmp_path)
        monkeypatch.setattr(prebuilt_install.kernel, "on_disk", lambda _, release: self.on_disk(release))

    @property
    def installed(self):
        return {name: Installed(version) for name, version in self.versions.items()}

    @property
    def modules(self):
        return {f"{name[21:]}={at}" for name, at in self.versions.items() if name.startswith("linux-modules-nvidia-")}

    def on_disk(self, release):
        has_one = any(name.startswith("linux-modules") and name.endswith(release) for name in self.versions)
        return tuple(driver_packages.installed_drivers(self.installed)) if has_one else ()

    def source(self):
        packages = SimpleNamespace(
            host=self.host,
            system=System("ubuntu", "24.04", "x86_64"),
            installed=self.installed,
            complaints="",
            install=lambda _, transaction: self.versions.update(transaction.install),
            candidates=lambda patterns, **_: [each for each in CANDIDATES if matches(each.name, patterns)],
        )
        return SimpleNamespace(plan=None, packages=packages, driver_candidates=lambda _: CANDIDATES)

    def ask(self, version, releases):
        source = self.source()
        requirements = DriverRequirements.stated([hardware.identify("H100")], None, version, None)
        decision = prebuilt_install.decide(
            requirements, driver_set.PackageState(self.installed, data_centre=True), source, releases
        )
        assert set(decision.transaction.remove) <= set(self.versions) - set(decision.transaction.install)
        kept = {name: at for name, at in self.versions.items() if name not in decision.transaction.remove}
        branch = decision.driver.version.major
        common = {f"nvidia-kernel-common-{branch}-server": f"{decision.driver.version}-0ubuntu0.24.04.1"}
        self.versions = kept | decision.transaction.install | common
        assert not any(name.startswith("nvidia-dkms") for name in self.versions)
        return decision


@pytest.fixture
def machine(tmp_path, monkeypatch):
    return Machine(tmp_path, monkeypatch)


def test_a_bare_host_gets_the_module_of_its_kernel_with_its_parts_at_one_version(machine):
    install = machine.ask("580.65.06", [OLD]).transaction.install
    assert {name: at for name, at in install.items() if name.startswith("linux-")} == {
        f"linux-modules-nvidia-580-server-open-{OLD}": "6.1.0-98",
        f"linux-objects-nvidia-580-server-open-{OLD}": "6.1.0-98",
        f"linux-signatures-nvidia-{OLD}": "6.1.0-98",
        "linux-modules-nvidia-580-server-open-lab-amd64": "6.1.0-98",
    }
    assert driver_packages.installed_drivers(machine.installed) == [Driver(Version.of("580.65.06"), "open")]
    assert not machine.ask(None, [OLD]).transaction


def test_another_branch_leaves_no_module_of_the_former_and_takes_no_metapackage_of_another_kernel(machine):
    machine.ask("550", [OLD])
    machine.ask("580", [OLD])
    assert machine.modules == {f"580-server-open-{OLD}=6.1.0-98+1", "580-server-open-lab-amd64=6.1.0-98+1"}
    assert [name for name in machine.versions if "550" in name] == []


def test_a_later_kernel_gets_its_module_where_there_is_one_and_never_changes_the_driver(machine):
    machine.ask("580.65.06", [OLD])
    assert not machine.ask(None, [OLD, NEW]).transaction
    machine.ask("580.82.07", [OLD])
    added = machine.ask(None, [OLD, NEW]).transaction
    assert (f"580-server-open-{NEW}=6.1.0-99" in machine.modules, added.remove) == (True, [])


@pytest.mark.parametrize(("version", "served"), [("580.65.06", []), ("580.82.07", [NEW])])
def test_a_working_driver_gets_nothing_but_the_module_of_a_later_kernel(machine, version, served):
    driver, before = machine.ask(version, [OLD]).driver, set(machine.versions)
    assert prebuilt_install.add_for_later_kernels(machine.source(), driver, [OLD, NEW]) == served
    parts = ("linux-modules-nvidia-580-server-open", "linux-objects-nvidia-580-server-open", "linux-signatures-nvidia")
    assert set(machine.versions) - before == {f"{part}-{release}" for part in parts for release in served}


def test_a_host_that_has_booted_a_kernel_without_its_drivers_module_gets_a_driver_that_has_one(machine):
    machine.ask("580.65.06", [OLD])
    decision = machine.ask(None, [NEW])
    assert "lacks the kernel module" in decision.reasons[0]
    assert {f"580-server-open-{OLD}=6.1.0-98+1", f"580-server-open-{NEW}=6.1.0-99"} <= machine.modules


def test_a_dkms_driver_of_the_same_version_is_replaced(machine):
    machine.versions["nvidia-dkms-580-server-open"] = "580.82.07-0ubuntu0.24.04.1"
    assert machine.ask(None, [OLD]).transaction.remove == ["nvidia-dkms-580-server-open"]


@pytest.mark.parametrize(("version", "releases"), [("550", [OLD, NEW]), (None, ["6.1.0-7-lab-amd64"])])
def test_a_new_driver_needs_a_module_for_each_kernel(machine, version, releases):
    with pytest.raises(Refusal, match=f"of modules for kernel {' and '.join(releases)}.* must be updated"):
        machine.ask(version, releases)
