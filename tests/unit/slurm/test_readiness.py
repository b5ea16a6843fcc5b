"""The scenario slurm has these on a real cluster, and tests/integration/slurm the real plugin loader."""

import os
from dataclasses import asdict, replace

import pytest

from ansible_collections.gpufleet.cluster.plugins.module_utils._host import files, systemd
from ansible_collections.gpufleet.cluster.plugins.module_utils._host.host import Host
from ansible_collections.gpufleet.cluster.plugins.module_utils._slurm import conf
from ansible_collections.gpufleet.cluster.plugins.module_utils._slurm.client import slurm_cli
from ansible_collections.gpufleet.cluster.plugins.module_utils._slurm.controller.controller_info import Controller
from ansible_collections.gpufleet.cluster.plugins.module_utils._slurm.node import (
    copies,
    drop_in,
    readiness,
    topology,
)
from ansible_collections.gpufleet.cluster.plugins.module_utils._slurm.node.copies import Outdated
from ansible_collections.gpufleet.cluster.plugins.module_utils._slurm.node.options import Options
from ansible_collections.gpufleet.cluster.plugins.module_utils._slurm.node.slurmd_setup import SlurmdSetup
from ansible_collections.gpufleet.cluster.plugins.module_utils._slurm.node.topology import Topology

CONFINING = "ConstrainDevices=yes\n"
TREE = Topology("topology/tree", "g[2-3]", "g[2-3]", "leaf1", "g[2-3]")


@pytest.fixture
def setup(tmp_path):
    host = Host(tmp_path, {"PATH": str(tmp_path / "bin")}, name="gpu1")
    for program in ("srun", "enroot"):
        host.replace(f"/bin/{program}", b"#!/bin/sh\n", 0o755)
    return SlurmdSetup(host, "g1", systemd.Service("slurmd", exists=True), "", "", Options(), 1000)


def digests(texts):
    return {name: files.digest(text.encode()) for name, text in texts.items()}


def controller(cgroup=CONFINING, stack=(), layout=None, nodes="", **settings):
    usual = {"SLURM_VERSION": "24.11.5", "TaskPlugin": "task/cgroup", "SlurmdSpoolDir": "/nowhere"}
    return Controller(
        {**usual, **settings},
        digests({"cgroup.conf": cgroup}),
        None,
        nodes,
        "",
        fingerprints={"cgroup.conf": conf.fingerprint(cgroup)},
        constrains_devices=CONFINING in cgroup,
        plugstack=dict(stack),
        plugstack_digests=digests(dict(stack)),
        topology=layout and asdict(layout),
    )


def found(setup, theirs, dynamic=False):
    return readiness.find(setup, theirs, dynamic, copies.find_outdated(setup, theirs))


def write(setup, name, text, ours=False):
    if ours:
        copies.record_copies(setup, {name: text.encode()})
    setup.host.replace(setup.config_path(name), text.encode())


def test_a_working_cluster_has_no_finding(setup):
    assert found(setup, controller()) == readiness.Findings()


def test_a_host_with_two_lines_is_warned(setup):
    setup.host.name = "g1"
    twice = replace(controller(nodes="g1,rack1-a"), host_lines=[{"nodename": "rack1-a", "nodehostname": "g1"}])
    assert "has this host as rack1-a, and its slurmd runs as g1" in found(setup, twice).warnings[0]


def test_a_node_outside_the_topology_is_refused_with_its_line_and_a_member_is_warned(setup):
    outside = controller(layout=TREE, nodes="g[1-3]")
    (fault,) = found(setup, outside).problems
    assert fault.endswith("\n    SwitchName=leaf1 Nodes=g[2-3],g1")
    assert found(setup, outside).for_node(readiness.is_member(setup, outside)) == ([fault], [])
    running = replace(setup, slurmd=replace(setup.slurmd, active=True))
    assert found(running, outside).for_node(readiness.is_member(running, outside)) == ([], [fault])


def test_a_listed_node_needs_its_place_and_on_22_05_a_static_line(setup):
    listed = replace(TREE, listed="g[1-3]")
    assert found(setup, controller(layout=listed), dynamic=True) == readiness.Findings()
    assert "has not placed g1" in found(setup, controller(layout=listed, nodes="g1")).warnings[0]
    assert "to static" in found(setup, controller(layout=listed, SLURM_VERSION="22.05.8"), dynamic=True).problems[0]


def test_a_node_that_is_missing_from_the_switch_above_has_no_place():
    shown = "SwitchName=a Level=0 LinkSpeed=1 Nodes=g[1-2]\nSwitchName=top Level=1 LinkSpeed=1 Nodes=g2 Switches=a\n"
    assert topology.placed_in(slurm_cli.parse_records(shown)) == {"g2"}


@pytest.mark.parametrize("kind", ["required", "optional"])
def test_pyxis_must_be_there_before_its_line_is_copied(setup, tmp_path, kind):
    stack = {"plugstack.conf": "include plugstack.d/*\n", "plugstack.d/a": f"{kind} /spank_pyxis.so x=1\n"}
    theirs = controller(stack=stack)
    assert "would run on the bare host" in found(setup, theirs).problems[0]
    assert kind == "optional" or copies.find_outdated(setup, theirs) == Outdated()
    (tmp_path / "spank_pyxis.so").touch()
    assert found(setup, theirs) == readiness.Findings()
    assert copies.find_outdated(setup, theirs).written == list(stack)


def test_a_nodes_own_plugins_are_never_dropped_nor_loaded_twice(setup, tmp_path):
    for name in ("x11.so", "spank_pyxis.so"):
        (tmp_path / name).touch()
    pyxis, x11 = "required /spank_pyxis.so\n", "optional /x11.so\n"
    theirs = controller(stack={"plugstack.conf": "include d/*\n", "d/pyxis": pyxis})
    write(setup, "plugstack.conf", x11)
    assert "plugstack.conf" not in copies.find_outdated(setup, theirs).written
    assert found(setup, theirs).problems[0].endswith(f"\n    {pyxis.strip()}")
    write(setup, "plugstack.conf", f"{x11}include d/*\n{pyxis}")
    assert (copies.find_outdated(setup, theirs), found(setup, theirs)) == (Outdated(), readiness.Findings())


def test_our_copy_of_a_plugins_file_goes_when_the_controllers_does(setup):
    write(setup, "plugstack.conf", "include d/*\n")
    write(setup, "d/pyxis", "required /pyxis.so\n", ours=True)
    assert copies.find_outdated(setup, controller(stack={"plugstack.conf": "include d/*\n"})) == Outdated(
        [], ["d/pyxis"]
    )


def test_our_copy_follows_until_someone_edits_it(setup):
    write(setup, "cgroup.conf", "# Nothing yet\n", ours=True)
    assert (copies.find_outdated(setup, controller()).written, found(setup, controller()).warnings) == (
        ["cgroup.conf"],
        [],
    )
    write(setup, "cgroup.conf", "ConstrainCores=yes\n")
    assert copies.find_outdated(setup, controller()) == Outdated()
    differs, unconfined = found(setup, controller()).warnings
    assert ("cgroup.conf differs" in differs, unconfined) == (True, readiness.UNCONFINED)
    write(setup, "cgroup.conf", "# Ours\r\nconstraindevices = yes\r\n")
    assert found(setup, controller()).warnings == []


@pytest.mark.parametrize(("written_at", "follows"), [(199.5, True), (50, False), (150, False), (300, False)])
def test_a_copy_of_1_2_0_is_known_by_its_time(setup, written_at, follows):
    for name, time in ((drop_in.PATH, 100), ("/etc/slurm/cgroup.conf", written_at), (copies.MUNGE_KEY, 200)):
        setup.host.replace(name, b"# old\n")
        os.utime(setup.host.path(name), (time, time))
    copies.record_copies(setup, {})
    os.utime(setup.host.path(copies.MUNGE_KEY), (900, 900))
    assert copies.find_outdated(setup, controller()).written == (["cgroup.conf"] if follows else [])


@pytest.mark.parametrize("theirs", [controller(cgroup=""), controller(TaskPlugin="task/affinity")])
def test_confinement_needs_both_files(setup, theirs):
    assert found(setup, theirs) == readiness.Findings([], [readiness.UNCONFINED])


def test_programs_and_plugins_that_the_node_lacks(setup):
    for name in ("libslurmfull.so", "task_cgroup.so"):
        setup.host.replace(f"/usr/lib64/slurm/{name}", b"")
    theirs = controller(
        TaskPlugin="cgroup,affinity",
        MpiDefault="pmix_v4",
        SwitchType="switch/none",
        JobContainerType="(null)",
        Prolog="/nowhere/prolog",
        HealthCheckProgram="/nowhere/nhc",
    )
    scripts, plugins = found(setup, theirs).problems
    assert "runs /nowhere/prolog with each job" in scripts
    assert "names mpi/pmix_v4, task/affinity, which" in plugins
    assert "/nowhere/nhc" in found(setup, theirs).warnings[0]


def test_a_diff_shows_no_secret():
    text = 'JobCompPass=a1 X=1\n#AccountingStoragePass = "b 2"\nJobCompLoc=https://me:c3@host/\n'
    text += "required p.so token=d4\n"
    assert conf.without_secrets(text) == (
        "JobCompPass=******** X=1\n#AccountingStoragePass = ********\n"
        "JobCompLoc=https://********@host/\nrequired p.so token=********\n"
    )
