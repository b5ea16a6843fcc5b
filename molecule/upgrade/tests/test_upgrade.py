"""Real Slurm and the cloud's ECS. The tests run in order, each from the driver that the last one left."""

import re

import pytest

from tests.support.on_fleet import NODES, Ecs, Running, driver, ecs1, gpu3, job_that_ends_well, play, record
from tests.support.on_lab import controller, gpu1, gpu2, gpu_job
from tests.support.scratch_apt import POWER_LOSS

FIRST, SECOND, THIRD = "550.90.07", "580.65.06", "580.95.05"


@pytest.fixture(scope="module")
def ecs():
    return Ecs()


def results(run):
    table = run.raw.rpartition("RESULT")[2]
    return dict(re.findall(r"(?m)^(gpu\d|ecs1) +([a-z]+(?: [a-z]+)*)", table))


def assert_plain(run):
    """With Ansible's default callback."""
    assert not re.search(r'censored|Go on|Fail on|"held"|"answers"|"nodes"|ignoring', run.raw), run.raw
    progress = re.findall(r"(?m)^\[\d+ min \d+ s\] (\S+: waits for .*)", run.raw)
    assert len(progress) == len(set(progress)), run.raw


def test_drain_and_resume_on_slurm_and_ecs(ecs):
    reason = "fan <b> $(reboot); \"x\" 'y'"
    controller.sh("scontrol update nodename=gpu3 state=drain reason='rack move'")
    with job_that_ends_well(gpu1) as job:
        run = play("drain_nodes", ok=False, node_maintenance_reason=reason, node_maintenance_timeout="8")
    assert results(run) == {"gpu1": "still draining", "gpu2": "drained", "gpu3": "drained", "ecs1": "drained"}
    assert f"gpu1: waits for job {job} (root, no time limit)" in run.said
    assert_plain(run)
    drains = ecs.drains()
    assert re.fullmatch(r"user \S+ fan b reboot x y", drains.pop("ecs1"))
    assert drains == {"gpu1": f"gpufleet: {reason}", "gpu2": f"gpufleet: {reason}", "gpu3": "rack move"}

    run = play("resume_nodes")
    assert results(run) == {"gpu1": "resumed", "gpu2": "resumed", "gpu3": "left out", "ecs1": "resumed"}
    assert_plain(run)
    assert (ecs.drains(), ecs.marks()) == ({"gpu3": "rack move"}, {})
    controller.sh("scontrol update nodename=gpu3 state=resume")


def test_the_plan_changes_nothing_and_one_refusal_stops_all(ecs):
    with gpu1.unchanged(), ecs.watching() as outs:
        said = play("upgrade_driver", "--check", nvidia_driver_version=SECOND).said
        refused = play("upgrade_driver", "-l", "gpu1,gpu2", ok=False, nvidia_driver_version="595").said
    assert f"gpu2 drain V100 driver {FIRST} -> {SECOND}" in said
    assert f"gpu[1,3] drain T4 driver {FIRST} -> {SECOND}" in said
    assert "4 to upgrade, 0 already there" in said
    assert "nvidia_driver_version came from the command line" in said
    assert re.search(r"gpu2: .*V100.*Nothing was changed", refused)
    assert outs == {frozenset()}


def test_a_canary_that_fails_goes_back_and_no_other_node_is_touched(ecs):
    gpu1.set_hardware(bad_drivers={SECOND: "ecc"})
    with ecs.watching() as outs:
        variables = {"nvidia_driver_version": SECOND, "driver_upgrade_max_unavailable": 2}
        run = play("upgrade_driver", "-l", "gpu1,gpu3", ok=False, **variables)
    gpu1.set_hardware(bad_drivers={})
    assert results(run) == {"gpu1": "rolled back", "gpu3": "not yet"}
    assert "The canary gpu1 failed" in run.said
    assert_plain(run)
    assert (set().union(*outs), ecs.drains()) == ({"gpu1"}, {})
    assert (driver(gpu1), gpu1.driver_versions(), gpu3.driver_versions()) == (FIRST, {FIRST}, {FIRST})
    assert gpu_job(gpu1) == "0"


def test_a_job_and_a_task_finish_while_the_other_nodes_are_upgraded(ecs):
    variables = {"nvidia_driver_version": SECOND, "driver_upgrade_max_unavailable": "50%"}
    with ecs.watching() as outs, job_that_ends_well(gpu1) as job:
        with ecs.running_task():
            upgrade = Running(
                "upgrade_driver",
                environment=["ANSIBLE_STDOUT_CALLBACK=gpufleet.cluster.summary"],
                driver_upgrade_validate_command="nvidia-smi -L",
                **variables,
            )
            upgrade.until(lambda: f"gpu1: waits for job {job}" in upgrade.raw and "ecs1: waits for task" in upgrade.raw)
            upgrade.until(lambda: "2 upgraded" in upgrade.raw)
            assert [driver(node) for node in NODES] == [FIRST, SECOND, SECOND, FIRST]
        upgrade.until(lambda: "3 upgraded" in upgrade.raw)
        assert (driver(ecs1), driver(gpu1)) == (SECOND, FIRST)
    assert results(upgrade.finish()) == {node.name: "upgraded" for node in NODES}
    print(upgrade.raw)
    assert len(upgrade.lines) <= 60
    assert max(map(len, outs)) == 2
    assert (ecs.drains(), ecs.marks(), [record(node) for node in NODES]) == ({}, {}, [{}] * 4)
    assert [(driver(node), gpu_job(node)) for node in (gpu1, gpu2, gpu3)] == [(SECOND, "0")] * 3
    assert not play("site", nvidia_driver_version=SECOND).changed


@pytest.mark.thorough
def test_a_full_tmp_on_the_controller_hides_no_node_and_no_job(ecs):
    last = {node.name: node for node in NODES}[re.findall(r"NodeName=(\S+)", controller.sh("scontrol show node"))[-1]]
    describe = "scontrol update nodename=gpu[1-3] comment={0} extra={0}".format
    with job_that_ends_well(last) as job, controller.undoing(f"umount -l /tmp; {describe('')}"):
        # The list of three nodes becomes as long as that of a thousand. Ansible's module takes about half of the space.
        controller.sh(f"mount -t tmpfs -o size=400k small /tmp; {describe('$(printf %0120000d 0)')}")
        cut = controller.sh("scontrol show node > /tmp/nodes; grep -c ^NodeName= /tmp/nodes; rm /tmp/nodes")
        run = play("upgrade_driver", "-l", last.name, nvidia_driver_version=THIRD, driver_upgrade_timeout=25)
    assert (cut, results(run)) == ("2", {last.name: "not yet"})
    assert f"{last.name}: waits for job {job}" in run.said
    assert_plain(run)
    assert (ecs.drains(), driver(last)) == ({}, SECOND)


@pytest.mark.thorough
def test_at_the_time_limit_a_busy_node_goes_back_or_stays_draining(ecs):
    variables = {"nvidia_driver_version": THIRD, "driver_upgrade_timeout": 15}
    with job_that_ends_well(gpu3):
        kept = play("upgrade_driver", "-l", "gpu3", **variables, driver_upgrade_on_timeout="keep_draining")
        assert results(kept) == {"gpu3": "still draining"}
        assert ecs.drains() == {"gpu3": f"gpufleet upgrade: driver {SECOND} to {THIRD}"}
        assert results(play("upgrade_driver", "-l", "gpu3", **variables)) == {"gpu3": "not yet"}
    assert (ecs.drains(), driver(gpu3)) == ({}, SECOND)


@pytest.mark.thorough
def test_a_run_that_is_killed_at_each_step_is_finished_by_the_next(ecs):
    def killed_once(condition):
        with Running("upgrade_driver", "-l", "gpu3", nvidia_driver_version=THIRD) as upgrade:
            upgrade.until(lambda: condition(upgrade.raw))
        assert "used up" not in upgrade.raw

    with job_that_ends_well(gpu3):
        killed_once(lambda said: "Download the new packages" in said)
        killed_once(lambda said: "gpu3: waits for job" in said)
        assert "gpu3" in ecs.drains()
    killed_once(lambda _: record(gpu3).get("phase") == "working")
    killed_once(lambda said: "going back into service" in said)
    killed_once(lambda _: not ecs.drains())
    play("upgrade_driver", "-l", "gpu3", nvidia_driver_version=THIRD)
    assert (ecs.drains(), record(gpu3), driver(gpu3), gpu_job(gpu3)) == ({}, {}, THIRD, "0")


@pytest.mark.thorough
def test_two_runs_at_once_share_the_budget_and_a_node_that_must_reboot(ecs):
    variables = {
        "nvidia_driver_version": THIRD,
        "nvidia_driver_allow_reboot": True,
        "driver_upgrade_max_unavailable": 1,
    }
    boot = gpu2.sh("cat /proc/sys/kernel/random/boot_id")
    gpu2.sh("modprobe nvidia_uvm")
    gpu2.set_hardware(stuck_module="nvidia_uvm")
    with (
        ecs.watching() as outs,
        Running("upgrade_driver", "-l", "slurm_nodes", **variables) as first,
        Running("upgrade_driver", "-l", "slurm_nodes", **variables) as second,
    ):
        first.finish()
        second.finish()
    assert (max(map(len, outs)), ecs.drains()) == (1, {})
    assert gpu2.sh("cat /proc/sys/kernel/random/boot_id") != boot
    assert [(driver(node), gpu_job(node)) for node in (gpu1, gpu2)] == [(THIRD, "0")] * 2


@pytest.mark.thorough
def test_a_node_whose_packages_moved_under_its_loaded_driver_is_fixed(ecs):
    gpu3.sh("rm /etc/apt/preferences.d/00-gpufleet-nvidia-driver.pref")
    gpu3.upgrade_everything()
    (moved,) = gpu3.driver_versions()
    assert "mismatch" in gpu3.host.run("nvidia-smi").stdout
    assert results(play("upgrade_driver", "-l", "gpu3", nvidia_driver_version=moved)) == {"gpu3": "upgraded"}
    assert (driver(gpu3), gpu_job(gpu3), ecs.drains()) == (moved, "0", {})


@pytest.mark.thorough
def test_site_finishes_an_install_of_docker_that_lost_its_power():
    gpu1.sh(POWER_LOSS)
    assert gpu1.sh("dpkg-query --show --showformat='${db:Status-Status}' containerd") == "unpacked"
    assert gpu1.sh("ls /var/lib/dpkg/updates")
    variables = {"nvidia_driver_version": driver(gpu1), "nvidia_container_toolkit_engine": "docker"}
    with job_that_ends_well(gpu1):
        slurmd = gpu1.invocation("slurmd")
        assert "finish the interrupted install of" in play("site", "-l", "gpu1", **variables).said
        assert gpu1.invocation("slurmd") == slurmd
    assert gpu1.sh("dpkg --audit; ls /var/lib/dpkg/updates") == ""
    assert "nvidia" in gpu1.sh("docker info --format '{{json .Runtimes}}'")
    assert not play("site", "-l", "gpu1", **variables).changed
