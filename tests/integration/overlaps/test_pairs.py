"""Any two playbooks overlap in a simulated world, and one of them meets a fault. See tests/support/overlaps."""

import json
import os
import shutil
import subprocess
import sys

import pytest

from lab import releases
from lab.settings import CHECKOUT

NODE_REQUESTS = ("replace", "routine", "upgrade", "drain", "resume")
CAPACITY_REQUESTS = ("buy", "extend", "keep", "shrink", "release", "stop", "start")
MANY_LAPS = ("--laps", *map(str, range(20)))


def sweep(*options, collections=None):
    """In a process of its own, since it patches Python and may load another release."""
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


def first_breach(invariant, collections, first, second, fault):
    options = ("--first", first, "--second", second, "--fault", fault, "--until", invariant)
    broken = sweep(*options, *MANY_LAPS, collections=collections)["broken"]
    return next((each["how"] for each in broken if each["invariant"] == invariant), "It holds.")


def test_a_sample_keeps_the_invariants():
    assert_invariants_hold("--every", "47")


@pytest.mark.slow
def test_a_larger_sample_with_other_pairs_keeps_the_invariants():
    assert_invariants_hold("--laps", "1", "--every", "11")


@pytest.mark.thorough
@pytest.mark.parametrize("first", [*NODE_REQUESTS, *CAPACITY_REQUESTS])
def test_a_fault_at_each_call_keeps_the_invariants(first):
    assert_invariants_hold("--first", first)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("first", "second", "fault", "invariant", "how"),
    [
        ("replace", "routine", "^none", "JOBS", "A job runs on gpu"),
        ("release", "keep", "^none", "JOBS", "the stack's update will terminate"),
        (
            "release",
            "extend",
            "^expired at Update.*describe_stacks, after",
            "JOBS",
            "the stack's update will terminate",
        ),
        ("upgrade", "routine", "^(cut|empty) at Tell.*show node", "HONESTY", "exits 0, and has not done its work"),
    ],
)
def test_release_1_2_0_breaks_them(first, second, fault, invariant, how):
    assert how in first_breach(invariant, releases.ensure("1.2.0"), first, second, fault)


# By invariant: a file, a safeguard in it and what replaces that; the pair and the fault; what then goes wrong.
SABOTAGE = {
    "JOBS": (
        ("plugins/module_utils/_host/systemd.py", "RUNS_IF_PRESENT.is_dir()", "False"),
        ("replace", "routine", "^error at Keep new jobs away.*systemctl show slurmd"),
        "apt is giving another driver",
    ),
    "MONEY": (
        ("plugins/module_utils/_capacity/purchase.py", "aws.call_once(", "aws.call("),
        ("buy", "keep", "^cut .*purchase_capacity_block"),
        "The block next was paid for 2 times",
    ),
    "HONESTY": (
        ("roles/fleet_common/tasks/main.yml", "when: __fleet_round['failure'] | length > 0", "when: false"),
        ("drain", "routine", "^expired"),
        "drain (first) exits 0",
    ),
    "RERUN": (
        ("plugins/module_utils/_host/ownership.py", "if life is Life.RUNS or", "if life is not Life.UNKNOWN or"),
        ("release", "keep", "^kill"),
        "The rerun of release does not finish",
    ),
}


@pytest.mark.slow
@pytest.mark.parametrize("invariant", SABOTAGE)
def test_each_invariant_breaks_without_a_safeguard(invariant, tmp_path):
    (name, safeguard, replacement), case, how = SABOTAGE[invariant]
    copy = tmp_path / "ansible_collections/gpufleet/cluster"
    for folder in ("meta", "playbooks", "plugins", "roles"):
        shutil.copytree(CHECKOUT / folder, copy / folder)
    text = (copy / name).read_text()
    assert safeguard in text
    (copy / name).write_text(text.replace(safeguard, replacement))
    assert how in first_breach(invariant, tmp_path, *case)
