"""The component nvidia_driver from plan to loaded driver, with the real apt, dnf and slurmctld and no container.

The packages are the lab's fakes of NVIDIA's. They lose their scripts, which would run on this machine.
"""

import shutil
from dataclasses import replace

import pytest

from ansible_collections.gpufleet.cluster.plugins.module_utils._host.errors import FleetError, Refusal
from ansible_collections.gpufleet.cluster.plugins.module_utils._host.plan import Need, Pause
from ansible_collections.gpufleet.cluster.plugins.module_utils._host.report import Report
from ansible_collections.gpufleet.cluster.plugins.module_utils._node import workload
from ansible_collections.gpufleet.cluster.plugins.module_utils._packages.dnf import dnf_plan, versionlock
from ansible_collections.gpufleet.cluster.plugins.module_utils._slurm.client import slurm_cli
from lab import keys, rpm_repository, slurm_programs
from lab.packaging import Package
from lab.shell import run
from lab.standins import drivers
from tests.support import scratch_dnf, slurm_controller
from tests.support.driver_host import ROLE, DriverHost
from tests.support.gpu_host import build_libcuda
from tests.support.scratch_apt import ScratchApt

pytestmark = [
    pytest.mark.slow,
    pytest.mark.skipif(not all(map(shutil.which, ("apt-ftparchive", "gpg"))), reason="It needs apt-utils and gpg"),
]

OLD, NEW = "580.65.06", "580.95.05"
ALLOWED = {"allow_replace": True, "allow_reboot": True}


def without_scripts(packages):
    unused = ("fabric", "imex", "nscq")
    kept = (each for each in packages if not any(word in each.name for word in unused))
    return [replace(each, after_install="", before_removal="") for each in kept]


@pytest.fixture(scope="module")
def mirror(tmp_path_factory):
    keys.create()
    yield tmp_path_factory.mktemp("mirror")
    keys.stop_agent()


@pytest.fixture(scope="module")
def libcuda(tmp_path_factory):
    return build_libcuda(tmp_path_factory.mktemp("cuda"))


@pytest.fixture(scope="module")
def debs(mirror):
    folder = mirror / "debian12/x86_64"
    for package in without_scripts(each for at in (OLD, NEW) for each in drivers.debian(drivers.Release(at))):
        package.build(folder)
    Package("dkms", "3.0.10-8").build(folder)
    (folder / "Packages").write_text(run("apt-ftparchive", "packages", ".", cwd=folder))
    (folder / "Release").write_text(run("apt-ftparchive", "release", ".", cwd=folder))
    keys.gpg("--clearsign", "--output", folder / "InRelease", folder / "Release")
    return folder


@pytest.fixture
def debian(tmp_path, mirror, debs, libcuda):
    """The old driver is installed and loaded."""
    apt = ScratchApt(tmp_path)
    machine = DriverHost(tmp_path, "ID=debian\nVERSION_ID=12\n", libcuda, repo_url=f"file:{mirror}")
    machine.apt, machine.host.environment["APT_CONFIG"] = apt, apt.environment["APT_CONFIG"]
    machine.host.environment["PATH"] += ":/usr/sbin:/sbin"
    machine.write("etc/apt/sources.list", f"deb [signed-by={keys.SIGNING_BINARY}] file:{debs}/ /\n")
    apt.sh("apt-get -qq update; apt-get -y install dkms")
    machine.apply(machine.plan(version=OLD))
    assert machine.loaded == OLD
    yield machine
    assert machine.host.peek("/unknown") == ""


def driver_versions(machine):
    return {state.split()[1].partition("-")[0] for name, state in machine.apt.states().items() if name != "dkms"}


def test_a_loaded_driver_is_replaced_only_with_the_opt_in_and_on_an_idle_host(debian):
    assert debian.is_converged()
    [refusal] = debian.plan(version=NEW).refusals
    assert f"Driver {OLD} (open) is loaded, and the request needs {NEW} (open)" in refusal
    assert "set nvidia_driver_allow_replace" in refusal
    debian.write("proc/9/comm", "train")
    debian.write("proc/9/fd/0", "").with_name("3").symlink_to("/dev/nvidia0")
    [refusal] = debian.plan(version=NEW, **ALLOWED).refusals
    assert "cannot be replaced under process 9 (train)" in refusal
    assert driver_versions(debian) == {OLD}


def test_without_the_opt_in_for_a_reboot_it_is_left_to_a_later_run(debian):
    report = debian.apply(debian.plan(version=NEW, allow_replace=True))
    assert report.warnings == [f"A reboot is due: {OLD} (open) is loaded and {NEW} (open) is installed."]
    assert (driver_versions(debian), debian.loaded) == ({NEW}, OLD)
    with pytest.raises(Pause) as paused:
        debian.apply(debian.plan(version=NEW, allow_reboot=True))
    # As after a reboot from an initramfs that has the old module.
    with pytest.raises(FleetError, match=f"After the reboot {OLD} .* is loaded.* initramfs"):
        debian.resume(paused.value)


@pytest.fixture
def slurm(debian, tmp_path_factory):
    """The host is the node g1."""
    if problem := slurm_programs.problem():
        pytest.skip(problem)
    programs = slurm_programs.unpacked("bookworm")
    for name in ("scontrol", "squeue"):
        debian.program(name, f'exec {" ".join(programs.argv(name))} "$@"')
    debian.write("usr/lib/systemd/system/slurmd.service", "[Service]\nExecStart=/usr/sbin/slurmd -N g1\n")
    debian.host.run("systemctl", "start", "slurmd").checked()
    with slurm_controller.running(programs, tmp_path_factory.mktemp("slurm")) as controller:
        debian.host.environment.update(controller.environment)
        yield controller


def test_a_slurm_node_is_drained_from_before_the_install_until_the_new_driver_answers(debian, slurm):
    plan = debian.plan(version=NEW, **ALLOWED)
    assert {change.text.split()[0] for change in plan.roles[ROLE].changes if change.disturbs} == {"give", "reboot,"}
    debian.write("etc/apt/apt.conf.d/look", f'DPkg::Pre-Invoke {{"scontrol show node g1 > {debian.root}/during";}};')
    with pytest.raises(Pause) as paused:
        debian.apply(plan)
    assert "Reason=gpufleet site: replacing the NVIDIA driver" in debian.host.peek("/during")
    assert (paused.value.need, driver_versions(debian), debian.loaded) == (Need.REBOOT, {NEW}, OLD)
    workload.reopen_host(debian.host, Report())
    assert slurm_cli.node(debian.host, "g1").reason == "gpufleet site: rebooting for the NVIDIA driver"

    debian.reboot()
    assert debian.resume(paused.value).warnings == []
    workload.reopen_host(debian.host, Report())
    assert (debian.loaded, slurm_cli.node(debian.host, "g1").has_drain) == (NEW, False)
    assert debian.is_converged(version=NEW)


def test_a_job_that_starts_after_the_plan_keeps_its_driver_and_its_node(debian, slurm):
    plan, pins = debian.plan(version=NEW, **ALLOWED), debian.root / "etc/apt/preferences.d"
    before, job = [path.read_text() for path in pins.iterdir()], slurm.allocate("g1")
    with pytest.raises(Refusal, match=f"rules out replacing the NVIDIA driver: Slurm job {job}"):
        debian.apply(plan)
    assert (driver_versions(debian), [path.read_text() for path in pins.iterdir()]) == ({OLD}, before)
    assert not slurm_cli.node(debian.host, "g1").has_drain
    assert f"cannot be replaced under Slurm job {job}" in debian.plan(version=NEW, **ALLOWED).refusals[0]


@pytest.fixture
def rocky(tmp_path, mirror, libcuda):
    if problem := scratch_dnf.problem():
        pytest.skip(problem)
    releases = [drivers.Release(version, "1.el9", "3:") for version in (OLD, NEW)]
    packages = without_scripts(each for release in releases for each in drivers.rpm(release))
    folder = rpm_repository.fill(mirror / "rhel9/x86_64", [*packages, Package(versionlock.PLUGIN, "4.3.0-1")])
    rpm_repository.add_streams(folder, releases)
    shutil.copy(keys.SIGNING_ARMORED, folder / "D42D0685.pub")
    repository = {"repo_url": f"file://{mirror}", "repo_fingerprint": keys.FINGERPRINT.read_text()}
    machine = DriverHost(tmp_path, "ID=rocky\nVERSION_ID=9.5\nPLATFORM_ID=platform:el9\n", libcuda, **repository)
    machine.dnf = scratch_dnf.ScratchDnf(machine)
    machine.host.run("rpm", "--install", str(Package("dkms", "3.0.10-1").build_rpm(tmp_path / "epel"))).checked()
    yield machine
    assert machine.host.peek("/unknown") == ""


def test_a_dnf_host_gets_its_stream_and_locks_and_later_another_stream(rocky):
    def state():
        versions = {name: at for name, at in rocky.dnf.versions().items() if "nvidia" in name}
        locks = versionlock.block_of(rocky.dnf.locks.read_text(), "nvidia-driver")
        assert set(locks.splitlines()) == {f"{name}-3:{at}-1.el9.*" for name, at in versions.items()}
        modules = [name for name in versions if name.startswith("kmod-")]
        return dnf_plan.enabled_stream(rocky.host, "nvidia-driver"), modules, set(versions.values())

    theirs = "# ours\ndkms-0:3.0.10-1.*\n"
    rocky.dnf.locks.write_text(theirs)
    rocky.apply(rocky.plan(version=OLD))
    assert (state(), rocky.loaded) == (("580-open", ["kmod-nvidia-open-dkms"], {OLD}), OLD)

    calls = rocky.calls("dnf-python")
    assert (rocky.is_converged(), rocky.calls("dnf-python")) == (True, calls)

    locks = rocky.dnf.locks.read_text()
    assert rocky.dnf.upgrades() == []
    rocky.dnf.locks.write_text(theirs)
    assert "nvidia-driver-cuda" in rocky.dnf.upgrades()
    rocky.dnf.locks.write_text(locks)

    with pytest.raises(Pause) as paused:
        rocky.apply(rocky.plan(version=NEW, kernel_module="proprietary", **ALLOWED))
    rocky.reboot()
    rocky.resume(paused.value)
    assert (state(), rocky.loaded) == (("580-dkms", ["kmod-nvidia-latest-dkms"], {NEW}), NEW)
    assert rocky.dnf.locks.read_text().startswith(theirs)
    assert rocky.is_converged()
