"""Real Slurm and the cloud's ECS. The tests run in order, from the fleet that 1.2.0 left."""

import contextlib
import json
import os
import re
from unittest import mock

import pytest

from lab import cluster, releases
from lab.settings import CHECKOUT
from tests.support import on_ecs, on_fleet, stored
from tests.support.on_fleet import NODES, Ecs, Running, driver, ecs1, gpu3, job_that_ends_well, record
from tests.support.on_lab import eventually, gpu1, gpu2, gpu_job

INVENTORY = ("-i", CHECKOUT / "molecule/takeover/inventory/hosts.yml")
FIRST, SECOND = "550.90.07", "580.65.06"
UPGRADE = {"nvidia_driver_version": SECOND, "driver_upgrade_max_unavailable": "100%"}
ZIPAPP = "/usr/local/lib/gpufleet/health.pyz"
# Twice, since the first may only join a check that the timer began earlier.
CHECK = "systemctl start gpufleet-health.service; systemctl start gpufleet-health.service"
PAUSE = "/etc/apt/apt.conf.d/pause"


def play(name, *options, **variables):
    return on_fleet.play(name, *INVENTORY, *options, **variables)


def results(run):
    return dict(re.findall(r"(?m)^(gpu\d|ecs1) +([a-z]+(?: [a-z]+)*)", run.raw.rpartition("RESULT")[2]))


def has_former_health_check(node):
    return node.host.file(ZIPAPP).content == (stored.FOLDER / f"hosts/rocky{ZIPAPP}").read_bytes()


def lose_an_upgrade_half_way(node):
    """The new packages are in and no driver is loaded, when the run is killed and the node restarts."""
    node.write(PAUSE, 'DPkg::Post-Invoke {"touch /run/paused; sleep 600";};\n')
    with Running("upgrade_driver", *INVENTORY, "-l", node.name, **UPGRADE) as upgrade:
        upgrade.until(lambda: node.host.file("/run/paused").exists)
    node.sh(f"rm {PAUSE}")
    cluster.reboot(node.name)


@pytest.fixture(scope="module")
def work():
    """Holds a job and a task, until a test closes it."""
    with contextlib.ExitStack() as stack:
        yield stack


@pytest.fixture(scope="module")
def ecs(work):
    former = {"ANSIBLE_COLLECTIONS_PATH": str(releases.ensure("1.2.0")), "PYTHONPATH": ""}
    with mock.patch.dict(os.environ, former):
        # The static node first: its line needs a restart of slurmctld, which is refused once dynamic nodes take jobs.
        play("site", "-l", "gpu1")
        play("site")
    made = Ecs()
    with mock.patch.dict(os.environ, former):
        lose_an_upgrade_half_way(gpu3)
        work.enter_context(job_that_ends_well(gpu1))
        play("drain_nodes", "-l", "gpu1,ecs1", ok=False, node_maintenance_reason="new fan", node_maintenance_timeout=5)
    work.enter_context(on_ecs.running_task(ecs1))
    gpu2.set_hardware(fallen_off_bus=True)
    gpu2.sh(CHECK)
    eventually(lambda: "gpu2" in made.drains())
    return made


def test_what_1_2_0_left(ecs):
    drains = ecs.drains()
    assert drains.pop("gpu2").startswith("gpufleet health: GPU 0000:1a:00.0")
    assert re.fullmatch(r"user \S+ new fan", drains.pop("ecs1"))
    assert drains == {"gpu1": "gpufleet: new fan", "gpu3": f"gpufleet upgrade: driver {FIRST} to {SECOND}"}
    assert (record(gpu3)["phase"], record(gpu3)["step"], gpu3.driver_versions()) == ("working", "install", {SECOND})
    assert all(map(has_former_health_check, NODES))


def test_the_audit_reads_every_node(ecs, tmp_path):
    play("audit_fleet", gpu_audit_output_dir=str(tmp_path))
    hosts = {host["name"]: host for host in json.loads((tmp_path / "audit.json").read_text())["hosts"]}
    assert [hosts[name]["healthy"] for name in ("gpu1", "gpu2", "ecs1")] == [True, False, True]
    for name, reason in ecs.drains().items():
        assert name == "ecs1" or hosts[name]["scheduler_reason"] == reason
    refusals = {
        name: [each["message"] for each in host["problems"] if each["check"] == "refusal"]
        for name, host in hosts.items()
    }
    assert (refusals["gpu1"], refusals["ecs1"]) == ([], [])
    assert "upgrade of this host is unfinished, at its step `install`" in refusals["gpu3"][0]


def test_a_node_that_is_still_sick_or_half_upgraded_is_not_resumed(ecs):
    drains = ecs.drains()
    play("resume_nodes", "-l", "gpu2,gpu3", ok=False)
    assert ecs.drains() == drains


def test_site_refuses_nothing_and_disturbs_no_service_job_or_drain(ecs):
    def undisturbed():
        units = ("slurmd", "munge", "docker", "ecs", "nvidia-persistenced")
        kept = "cat /etc/slurm/*.conf /etc/default/slurmd /etc/ecs/* /etc/docker/* /etc/apt/preferences.d/* || true"
        software = "dpkg-query -W; cat /proc/sys/kernel/random/boot_id"
        nodes = [([*map(node.invocation, units)], node.sh(kept), node.sh(software)) for node in (gpu1, gpu2, ecs1)]
        return ecs.drains(), nodes

    gpu2.set_hardware(fallen_off_bus=False)
    before = undisturbed()
    play("site", "-l", "gpu1,gpu2,ecs1")
    assert undisturbed() == before
    assert not any(map(has_former_health_check, (gpu1, gpu2, ecs1)))
    assert not play("site", "-l", "gpu1,gpu2,ecs1").changed


def test_the_upgrade_is_finished(ecs):
    assert results(play("upgrade_driver", "-l", "gpu3", **UPGRADE)) == {"gpu3": "upgraded"}
    assert (driver(gpu3), record(gpu3), "gpu3" in ecs.drains(), gpu_job(gpu3)) == (SECOND, {}, False, "0")
    play("site", "-l", "gpu3", nvidia_driver_version=SECOND)


def test_the_job_and_the_task_end_well_and_the_drains_are_ended(ecs, work):
    work.close()
    resumed = results(play("resume_nodes", "-l", "gpu1,gpu2,ecs1", node_maintenance_repaired=True))
    assert resumed == {"gpu1": "resumed", "gpu2": "resumed", "ecs1": "resumed"}
    gpu2.sh(CHECK)
    assert (ecs.drains(), ecs.marks()) == ({}, {})
    assert (gpu_job(gpu1, gpus=2), gpu_job(gpu2)) == ("0,1", "0")
