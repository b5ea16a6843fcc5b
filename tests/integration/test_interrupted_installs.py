"""The real dpkg is killed in each script of an install, on a scratch root, and the next run has to finish."""

import shutil
from types import SimpleNamespace

import pytest

from ansible_collections.gpufleet.cluster.plugins.module_utils._docker import engine_packages
from ansible_collections.gpufleet.cluster.plugins.module_utils._host.errors import FleetError, Refusal
from ansible_collections.gpufleet.cluster.plugins.module_utils._host.plan import Plan, Transaction
from ansible_collections.gpufleet.cluster.plugins.module_utils._host.system import System
from ansible_collections.gpufleet.cluster.plugins.module_utils._operations.upgrade.planning import package_versions
from ansible_collections.gpufleet.cluster.plugins.module_utils._packages import package_manager
from ansible_collections.gpufleet.cluster.plugins.module_utils._packages.apt import dpkg
from ansible_collections.gpufleet.cluster.plugins.module_utils._packages.packages import any_version
from ansible_collections.gpufleet.cluster.plugins.module_utils._packages.store import Store
from tests.support.scratch_apt import POWER_LOSS, ScratchApt

pytestmark = [
    pytest.mark.slow,
    pytest.mark.skipif(not shutil.which("apt-ftparchive"), reason="It needs apt, dpkg and apt-utils"),
]
DEBIAN = System("debian", "12", "x86_64")
DOCKER = ("runc", "containerd", "docker.io")
WHOLE = dict.fromkeys(("libc-bin", *DOCKER), "installed 1")


@pytest.fixture
def apt(tmp_path, monkeypatch):
    made = ScratchApt(tmp_path)
    # This machine may have a dockerd of its own.
    monkeypatch.setattr(made.host, "which", lambda name: name != "dockerd" or (tmp_path / "docker.io.file").exists())
    made.program("systemctl", "echo LoadState=loaded; echo ActiveState=active")
    made.program("docker", "echo 'ecs-agent '")
    made.add_package("libc-bin", triggers="interest ldconfig")
    made.add_package("runc")
    made.add_package("containerd", depends="runc", triggers="activate ldconfig")
    made.add_package("docker.io", depends="containerd")
    for name in ("slurmd", "tool", "other"):
        made.add_package(name)
    made.publish()
    assert made.states() == {}, "This is not the scratch root"
    made.sh("apt-get -y install libc-bin")
    return made


def planned(apt, *wanted):
    """As two roles would: one that wants these packages, and then Docker's."""
    first, second = Plan(), Plan()
    with package_manager.planning(apt.host, DEBIAN) as packages:
        packages.install(first, any_version(name for name in wanted if not packages.has(name)))
        packages.finish_interrupted(first)
        engine_packages.add(second, packages, "", "", "", ())
        packages.finish_interrupted(second)
    return [plan for plan in (first, second) if plan.changes or plan.warnings]


def site(apt, *wanted):
    for plan in planned(apt, *wanted):
        package_manager.carry_out(apt.host, DEBIAN, plan.packages)
    assert (planned(apt, *wanted), dpkg.has_journal(apt.host)) == ([], False)


@pytest.mark.parametrize("wanted", [(), ("tool",)], ids=["alone", "after another role"])
@pytest.mark.parametrize("script", ["preinst", "postinst"])
@pytest.mark.parametrize("package", DOCKER)
def test_dockers_first_install_is_finished(apt, package, script, wanted):
    apt.interrupt("apt-get -y install docker.io", package, script)
    site(apt, *wanted)
    assert apt.states() == WHOLE | dict.fromkeys(wanted, "installed 1")


def test_containerd_that_is_unpacked_only_in_dpkgs_journal_is_finished(apt):
    apt.sh(POWER_LOSS)
    assert (apt.states()["containerd"], dpkg.has_journal(apt.host)) == ("unpacked 1", True)
    assert "containerd" not in (apt.root / "var/lib/dpkg/status").read_text()
    site(apt)
    assert apt.states() == WHOLE


def test_pending_triggers_are_run_where_nothing_else_is_to_do(apt):
    apt.sh("apt-get -y install docker.io")
    apt.sh(f"dpkg-trigger --admindir={apt.root}/var/lib/dpkg --no-await ldconfig")
    assert apt.states()["libc-bin"] == "triggers-pending 1"
    site(apt)
    assert apt.states() == WHOLE


def test_an_unpacked_package_gets_what_it_lacks_and_is_not_upgraded(apt):
    apt.sh("dpkg --unpack repo/docker.io_1.deb")
    apt.add_package("docker.io", "2", depends="containerd")
    apt.publish()
    site(apt, "tool")
    assert apt.states() == WHOLE | {"tool": "installed 1"}


@pytest.mark.parametrize("withdrawn", [False, True], ids=["available", "withdrawn"])
@pytest.mark.parametrize("script", ["prerm", "preinst", "postrm", "postinst"])
def test_someone_elses_upgrade_is_finished(apt, script, withdrawn):
    apt.sh("apt-get -y install docker.io other")
    apt.add_package("other", "2")
    if withdrawn:
        (apt.root / "repo/other_1.deb").unlink()
    apt.publish()
    apt.interrupt("apt-get -y install other", "other", script)
    before = len(apt.scripts())
    site(apt)
    version = "2" if withdrawn or script == "postinst" else "1"
    assert apt.states() == WHOLE | {"other": f"installed {version}"}
    assert {line.split()[0] for line in apt.scripts()[before:]} == {"other"}


def test_a_removal_is_finished(apt):
    apt.sh("apt-get -y install other")
    apt.interrupt("apt-get -y remove other", "other", "postrm")
    site(apt)
    assert apt.states() == WHOLE


def test_a_later_role_keeps_the_version_that_an_earlier_one_chose(apt):
    apt.interrupt("apt-get -y install tool", "tool", "preinst")
    apt.add_package("tool", "2")
    apt.publish()
    first, second = Plan(), Plan()
    with package_manager.planning(apt.host, DEBIAN) as packages:
        packages.install(first, Transaction({"tool": "2"}))
        packages.install(second, any_version(["other"]))
    assert first.texts == ["finish the interrupted install of tool", "install tool=2"]
    assert second.texts == ["install other"]
    for plan in (first, second):
        package_manager.carry_out(apt.host, DEBIAN, plan.packages)
    assert apt.states()["tool"] == "installed 2"


def start_work(apt, package):
    if package == "slurmd":
        (apt.root / "proc/77").mkdir(parents=True)
        (apt.root / "proc/77/cmdline").write_text("slurmstepd: [42.batch]\0")
    else:
        apt.program("docker", "echo 'trainer '")


@pytest.mark.parametrize(("package", "work"), [("containerd", "container trainer"), ("slurmd", "Slurm job 42")])
def test_no_daemon_is_restarted_under_work_even_if_that_began_after_the_plan(apt, package, work):
    apt.sh(f"apt-get -y install docker.io slurmd; dpkg --unpack repo/{package}_1.deb")
    [plan], before = planned(apt, "tool"), apt.scripts()
    start_work(apt, package)
    message = f"install of {package} was interrupted.* under {work}"
    with pytest.raises(Refusal, match=message):
        planned(apt, "tool")
    with pytest.raises(Refusal, match=message):
        package_manager.carry_out(apt.host, DEBIAN, plan.packages)
    Store(apt.host, DEBIAN, apt.root / "store").bring_to({})
    assert apt.scripts() == before


def test_work_is_no_obstacle_to_finishing_another_package(apt):
    apt.sh("apt-get -y install docker.io slurmd; dpkg --unpack repo/other_1.deb")
    start_work(apt, "slurmd")
    start_work(apt, "containerd")
    site(apt)
    assert apt.states()["other"] == "installed 1"


def test_a_whole_daemon_is_still_not_upgraded_on_the_way(apt):
    apt.sh("apt-get -y install docker.io slurmd")
    apt.add_package("slurmd", "2")
    apt.add_package("plugin", depends="slurmd (= 2)")
    apt.publish()
    apt.sh("dpkg --unpack repo/plugin_1.deb")
    with pytest.raises(Refusal, match="upgrade and restart slurmd"):
        planned(apt)


def test_a_package_whose_script_always_fails_does_not_fail_a_converged_host(apt):
    (apt.root / "fail-other-postinst").touch()
    apt.sh("apt-get -y install docker.io; apt-get -y install other || true")
    [plan] = planned(apt)
    assert (plan.changes, plan.warnings[0][:30]) == ([], "dpkg could not configure other")


def test_a_package_that_came_as_a_file_is_finished_from_that_file(apt):
    apt.sh("apt-get -y install docker.io")
    apt.add_package("agent")
    apt.interrupt("apt-get -y install ./repo/agent_1.deb", "agent", "preinst")
    [plan] = planned(apt)
    assert (plan.changes, dpkg.is_unfinished(apt.host, "agent")) == ([], True)
    with pytest.raises(Refusal, match="install of agent was interrupted, and no repository has"):
        planned(apt, "tool")
    dpkg.add(apt.host, str(apt.root / "repo/agent_1.deb"), 60)
    assert apt.states() == WHOLE | {"agent": "installed 1"}


def upgrade_plan(apt):
    with package_manager.planning(apt.host, DEBIAN) as packages:
        packages.drained_first = True
        packages.install(Plan(), Transaction({"tool": "2"}))
        _, new = package_versions(packages.installed, packages.planned_versions, {})
        store = Store(apt.host, DEBIAN, apt.root / "store")
        store.fill(packages, [(name, version) for name, version in new.items() if version])
    return SimpleNamespace(install=lambda: store.bring_to(new))


@pytest.fixture
def upgradable(apt):
    apt.sh("apt-get -y install tool")
    apt.add_package("tool", "2", triggers="activate-noawait ldconfig")
    apt.publish()
    return apt


@pytest.mark.parametrize(
    ("package", "script"),
    [("tool", "prerm"), ("tool", "preinst"), ("tool", "postrm"), ("tool", "postinst"), ("libc-bin", "postinst")],
)
def test_an_upgrade_that_was_cut_off_goes_on_from_its_files(upgradable, package, script):
    upgrade = upgrade_plan(upgradable)
    (upgradable.root / f"die-{package}-{script}").touch()
    with pytest.raises(FleetError, match="apt failed"):
        upgrade.install()
    upgrade.install()
    assert upgradable.states() == {"libc-bin": "installed 1", "tool": "installed 2"}


@pytest.mark.parametrize("script", ["preinst", "postinst"])
def test_an_upgrade_plans_under_a_job_and_finishes_an_earlier_install_after_it(upgradable, script):
    upgradable.interrupt("apt-get -y install docker.io slurmd", "slurmd", script)
    start_work(upgradable, "slurmd")
    upgrade = upgrade_plan(upgradable)
    shutil.rmtree(upgradable.root / "proc")
    upgrade.install()
    states = upgradable.states()
    assert (states.pop("tool"), states["slurmd"], set(states.values())) == (
        "installed 2",
        "installed 1",
        {"installed 1"},
    )


def test_a_list_of_packages_that_is_cut_within_a_line_or_empty_is_an_error(apt):
    whole = apt.sh("dpkg-query --show --showformat='${Package}\\tall\\t1\\tinstall\\tinstalled\\tok\\n'")
    for length in range(len(whole)):
        apt.program("dpkg-query", f"printf %s '{whole[:length]}'")
        with pytest.raises(FleetError, match=r"cut short|no package at all"):
            dpkg.installed(apt.host, "amd64")
