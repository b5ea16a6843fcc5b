"""Any two playbooks overlap in a simulated world, and one of them meets a fault. See tests/support/overlaps."""

import json
import os
import shutil
import subprocess
import sys

import pytest

from lab.settings import CHECKOUT

NODE_REQUESTS = ("replace", "routine", "upgrade", "drain", "resume")
CAPACITY_REQUESTS = ("buy", "extend", "keep", "shrink", "release", "stop", "start")
MANY_LAPS = ("--laps", *map(str, range(20)))


def sweep(*options, collections=None):
    """In a process of its own, since it patches Python and may load a changed copy of the collection."""
    path = os.pathsep.join(map(str, filter(None, (collections, os.environ["PYTHONPATH"]))))
    environment = {**os.environ, "PYTHONPATH": path, "PYTHONHASHSEED": "0", "TZ": "UTC"}
    command = [sys.executable, "-m", "tests.support.overlaps", *options]
    done = subprocess.run(command, cwd=CHECKOUT, env=environment, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)


def assert_invariants_hold(*options):
    report = sweep(*options)
    print(f"{report['interleavings']} interleavings, {report['faults']} with a fault, {report['cpu_seconds']} s")
    assert report["broken"] == [], "For every call of a case: python -m tests.support.overlaps --show CASE"
    assert 0 < report["faults"] < report["interleavings"]


def first_breach(collections, invariant, first, second, fault):
    options = ("--first", first, "--second", second, "--fault", fault, "--until", invariant)
    broken = sweep(*options, *MANY_LAPS, collections=collections)["broken"]
    return next((each["how"] for each in broken if each["invariant"] == invariant), "It holds.")


def test_a_sample_keeps_the_invariants():
    assert_invariants_hold("--every", "47")


@pytest.mark.thorough
def test_a_larger_sample_with_other_pairs_keeps_the_invariants():
    assert_invariants_hold("--laps", "1", "--every", "11")


@pytest.mark.thorough
@pytest.mark.parametrize("first", [*NODE_REQUESTS, *CAPACITY_REQUESTS])
def test_a_fault_at_each_call_keeps_the_invariants(first):
    assert_invariants_hold("--first", first)


# A file, a safeguard in it and what replaces that; the invariant, the pair and the fault; what then goes wrong.
SABOTAGE = {
    "a failed systemctl": (
        ("plugins/module_utils/_host/systemd.py", "host.path(RUNS_IF_PRESENT).is_dir()", "False"),
        ("JOBS", "replace", "routine", "^error at Apply the plan.*systemctl show slurmd"),
        "apt is giving another driver",
    ),
    "the module of a killed run": (
        ("plugins/module_utils/_host/node_holds.py", "else _work(host, subject, found)", 'else ""'),
        ("JOBS", "replace", "resume", "^kill at Apply the plan"),
        "A job runs on gpu",
    ),
    "a purchase that is sent twice": (
        ("plugins/module_utils/_capacity/purchase.py", "aws.call_once(", "aws.call("),
        ("MONEY", "buy", "keep", "^cut .*purchase_capacity_block"),
        "The block next was paid for 2 times",
    ),
    "a failed drain": (
        ("roles/fleet_common/tasks/end.yml", "when: __fleet_round['failure'] | length > 0", "when: false"),
        ("HONESTY", "drain", "routine", "^expired"),
        "drain (first) exits 0",
    ),
    "a dead holder": (
        ("plugins/module_utils/_host/ownership.py", "if life is Life.RUNS or", "if life is not Life.UNKNOWN or"),
        ("RERUN", "release", "keep", "^kill"),
        "The rerun of release does not finish",
    ),
}


@pytest.mark.slow
@pytest.mark.parametrize("danger", SABOTAGE)
def test_each_invariant_breaks_without_a_safeguard(danger, tmp_path):
    (name, safeguard, replacement), case, how = SABOTAGE[danger]
    copy = tmp_path / "ansible_collections/gpufleet/cluster"
    for folder in ("meta", "playbooks", "plugins", "roles"):
        shutil.copytree(CHECKOUT / folder, copy / folder)
    text = (copy / name).read_text()
    assert safeguard in text
    (copy / name).write_text(text.replace(safeguard, replacement))
    assert how in first_breach(tmp_path, *case)
