"""A made-up operation is added to a copy of the collection, and real Ansible rolls it out.

Each host is a folder, and the schedulers are a file. The roles, action plugins, engine and runner are the real ones.
"""

import json
import os
import re
import shutil
import subprocess
import sys

import pytest
import yaml

from lab.settings import CHECKOUT

pytestmark = pytest.mark.slow

HOSTS = ("gpu1", "gpu2", "gpu3")
CONTROLLER_SIDE = """
from ..rollout.operation import Operation, PlanSummary

class Flash(Operation):
    name, done, role = "flash", "flashed", "firmware"

    def node_options(self, options):
        return options.of("firmware", ["version", "seconds"])

    def summarize(self, plan):
        return PlanSummary("board", "board", f"firmware {plan['from']} -> {plan['to']}")
"""
MEMBERSHIP = """
from .model import Membership

def find(host):
    return Membership("ecs" if host.name == "ecs1" else "slurm", "lab", host.name)
"""
SLURM = """
import json, os, pathlib
from .model import ClusterStatus, NodeStatus

def carry_out(host, requests):
    file = pathlib.Path(os.environ["DRAINS"])
    drains = {name: owner for name, owner in json.loads(file.read_text()).items() if name not in requests.resume}
    drains |= dict.fromkeys([*requests.take, *requests.drain], requests.owner)
    file.write_text(json.dumps(drains))
    return ClusterStatus([NodeStatus(name, name in drains, drains.get(name, "")) for name in requests.names])
"""
HOST = """
import os, pathlib
from .host import Host

def host_of(module):
    root = pathlib.Path(os.environ["NODE_ROOT"])
    return Host(root, {"PATH": str(root.with_name("bin"))}, name=root.name, is_root=True)
"""
FAKES = {
    "_schedulers/host_membership": MEMBERSHIP,
    "_schedulers/slurm": SLURM,
    "_schedulers/ecs": "from . import slurm\ncarry_out = lambda *given: slurm.carry_out(None, given[2])",
    "_aws/session": "ARGUMENTS = {'region': {}, 'profile': {}}\nAws = dict",
    "_host/ansible_host": HOST,
}
PLAYBOOK = """
- hosts: all:!ecs1
  gather_facts: false
  tasks:
    - import_role: {name: gpufleet.cluster.fleet_common, tasks_from: rollout}
      vars: {fleet_common_operation: flash, fleet_common_stats: firmware_summary}
"""


def write(path, text, mode=0o644):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)
    path.chmod(mode)


def register(path, imported, entry):
    text, count = re.subn(r"(?m)^(OPERATIONS\b.* = \()", rf"{imported}\n\1{entry}, ", path.read_text())
    assert count == 1
    path.write_text(text)


def add_operation(collection):
    """All that a new operation takes: its two sides, its options, and a line in each of two lists."""
    plugins = collection / "plugins"
    shutil.copy(CHECKOUT / "tests/support/firmware.py", plugins / "module_utils/_operations")
    register(plugins / "module_utils/_operations/actions.py", "from .firmware import FlashWithUndo", "FlashWithUndo")
    write(plugins / "plugin_utils/operations/firmware.py", CONTROLLER_SIDE)
    register(plugins / "action/fleet_round.py", "from ..plugin_utils.operations.firmware import Flash", "Flash()")
    spec = (collection / "roles/driver_upgrade/meta/argument_specs.yml").read_text()
    spec = yaml.safe_load(spec.replace("driver_upgrade_", "firmware_"))
    spec["argument_specs"]["main"]["options"] |= {
        "firmware_version": {"type": "str"},
        "firmware_seconds": {"type": "int"},
    }
    write(collection / "roles/firmware/meta/argument_specs.yml", yaml.safe_dump(spec))


@pytest.fixture
def play(tmp_path):
    collection = tmp_path / "ansible_collections/gpufleet/cluster"
    for folder in ("meta", "plugins", "roles", "playbooks"):
        shutil.copytree(CHECKOUT / folder, collection / folder)
    add_operation(collection)
    for path, text in FAKES.items():
        write(collection / f"plugins/module_utils/{path}.py", text)
    write(tmp_path / "bin/systemctl", "#!/bin/sh\necho running\n", 0o755)
    write(tmp_path / "drains.json", "{}")
    write(tmp_path / "flash.yml", PLAYBOOK)
    write(tmp_path / "bin/ssh", "#!/bin/sh\necho No route to host >&2\nexit 255\n", 0o755)
    # As the play's first host, it runs the rounds and makes a share of the calls.
    silent = {"ansible_connection": "ssh", "ansible_ssh_executable": str(tmp_path / "bin/ssh")}
    hosts = {"dead": {**silent, "ansible_python_interpreter": sys.executable}}
    for name in (*HOSTS, "ecs1"):
        write(tmp_path / name / "firmware", "1")
        write(tmp_path / name / "python", f'#!/bin/sh\nNODE_ROOT={tmp_path / name} exec {sys.executable} "$@"\n', 0o755)
        hosts[name] = {"ansible_python_interpreter": str(tmp_path / name / "python")}
    shared = {"ansible_connection": "local", "ansible_become": False, "ansible_async_dir": str(tmp_path / "async")}
    write(tmp_path / "hosts.json", json.dumps({"gpu_nodes": {"hosts": hosts, "vars": shared}}))

    def play(playbook, *options, **variables):
        environment = {name: value for name, value in os.environ.items() if not name.startswith("ANSIBLE_")}
        environment |= {"ANSIBLE_COLLECTIONS_PATH": str(tmp_path), "ANSIBLE_HOME": str(tmp_path / "home")}
        # A call to ECS that used the play's `become` would fail.
        environment |= {"ANSIBLE_BECOME_EXE": "false", "ANSIBLE_BECOME_USER": "nobody"}
        done = subprocess.run(
            ["ansible-playbook", playbook, "-i", "hosts.json", "-e", json.dumps(variables), *options],
            cwd=tmp_path,
            env={**environment, "DRAINS": str(tmp_path / "drains.json")},
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            timeout=600,
            check=False,
        )
        print(done.stdout)
        return done

    return play


def drains(tmp_path):
    return json.loads((tmp_path / "drains.json").read_text())


def test_it_gets_a_canary_calls_side_by_side_a_rollback_and_the_table(play, tmp_path):
    write(tmp_path / "gpu3/bad-firmware", "2")
    done = play("flash.yml", firmware_version="2", firmware_seconds=1, firmware_max_unavailable=3, firmware_sconds=1)
    said = " ".join(done.stdout.split())
    assert done.returncode == 2
    assert "gpu[1-3] drain board firmware 1 -> 2 dead: unreachable 3 to flash, 0 already there." in said
    assert "The nearest name is firmware_seconds" in said
    assert said.index("gpu1: flashed, and going back into service") < said.index("gpu[2-3]: being flashed")
    workers = [set(re.findall(r"ok: \[(\w+)[^]]*\] => \(item=gpu[23]: status", task)) for task in said.split("TASK")]
    assert max(map(len, workers)) == 2
    assert "gpu3: The flash to firmware 2 failed at `prove`: The board does not start." in said
    assert "4 hosts: 2 flashed, 1 unreachable, 1 rolled back" in said
    assert not re.search(r'censored|"held"|"answers"|ignoring|DEPRECATION', said)
    assert [(tmp_path / name / "firmware").read_text() for name in HOSTS] == ["2", "2", "1"]
    assert (drains(tmp_path), list(tmp_path.glob("gpu?/var/lib/gpufleet/*"))) == ({}, [])
    assert not list(tmp_path.glob("home/tmp/*/gpufleet*"))


def test_a_drain_gives_its_holds_back_and_a_refusal_leads_with_its_cause(play, tmp_path):
    done = play("gpufleet.cluster.drain_nodes", "-l", "gpu1,ecs1")
    assert (done.returncode, drains(tmp_path)) == (0, {"gpu1": "user", "ecs1": "user"})
    assert not list(tmp_path.glob("*/var/lib/gpufleet/*"))
    refused = play("flash.yml", firmware_max_failures=0)
    assert (refused.returncode, '"msg": "firmware_max_failures must be at least 1' in refused.stdout) == (2, True)
