"""`site` under the real ansible-playbook. The hosts are fakes: their Python is a script that prints a plan's result."""

import json
import os
import subprocess

import pytest

from lab.settings import CHECKOUT

CHANGE = {"changes": [{"text": "start the timer", "disturbs": False}], "warnings": ["It is old."], "diffs": []}
ANSWERS = {
    "converged": {"changed": False, "has_work": False, "roles": {}},
    "drifted": {"changed": True, "has_work": True, "roles": {"gpu_health": CHANGE}},
    "refusing": {"failed": True, "msg": "The driver is too old.\nNothing was changed."},
}


@pytest.fixture
def site(tmp_path):
    def run(hosts, *options, group="gpu_nodes", playbook="gpufleet.cluster.site", **variables):
        for kind, answer in ANSWERS.items():
            (tmp_path / f"{kind}.json").write_text(json.dumps(answer))
            (tmp_path / kind).write_text(f"#!/bin/sh\ncat >/dev/null\necho >>{tmp_path}/runs\ncat $0.json\n")
            (tmp_path / kind).chmod(0o755)
        named = {name: {"ansible_python_interpreter": str(tmp_path / kind)} for name, kind in hosts.items()}
        shared = {"ansible_connection": "local", "ansible_become": False, **variables}
        (tmp_path / "hosts.json").write_text(json.dumps({group: {"hosts": named, "vars": shared}}))
        done = subprocess.run(
            ["ansible-playbook", playbook, "-i", "hosts.json", *options],
            cwd=tmp_path,
            env=os.environ | {"ANSIBLE_CONFIG": str(CHECKOUT / "inventories/example/ansible.cfg")},
            input="",
            capture_output=True,
            text=True,
            timeout=120,
        )
        runs = len((tmp_path / "runs").read_text()) if (tmp_path / "runs").exists() else 0
        return done.returncode, done.stdout.splitlines(), " ".join(done.stderr.split()), runs

    return run


def test_the_summary_shows_each_plan_failure_and_warning_once(site):
    hosts = {"a1": "drifted", "a2": "drifted", "b": "converged", "c1": "refusing", "c2": "refusing", "c3": "refusing"}
    code, lines, warnings, runs = site(hosts, "--check", "-f1", gpu_health_acton="drain", slurm_node_shards=2)
    assert (code, runs) == (2, 6)
    assert lines == [
        "==> Converge GPU nodes",
        "FAILED on c1: The driver is too old.",
        "Nothing was changed.",
        "FAILED on c[2-3]: the same as on c1.",
        "gpu_health on a[1-2]:",
        "  - start the timer",
        "Plan: 2 of 6 hosts to change, and no work is disturbed. 3 hosts got no plan, for the reasons above. This is "
        "check mode, so nothing was changed.",
        "Failed: c[1-3].",
    ]
    assert warnings.count("[WARNING]") == 3
    assert "a[1-2]: It is old." in warnings
    assert "The nearest name is gpu_health_action." in warnings
    assert "is not in the group slurm_nodes, so site does not register it and ignores slurm_node_shards" in warnings


@pytest.mark.parametrize("group", ["slurm_nodes", "ecs_nodes"])
def test_an_inventory_needs_only_its_schedulers_group(site, group):
    code, lines, warnings, runs = site({"a": "converged"}, group=group)
    assert (code, lines[1], warnings, runs) == (0, "Plan: 0 of 1 host to change.", "", 1)


def test_tags_that_leave_no_role_fail_the_run(site):
    code, lines, _, runs = site({"a": "drifted"}, "--tags", "nvidia_drivr")
    assert (code, runs) == (2, 0)
    assert "The tags and gpufleet_roles leave no role for a." in lines[1]


def test_the_tag_of_a_users_own_play_keeps_site_off_the_hosts_and_that_play_runs(site, tmp_path):
    own = {"hosts": "all", "gather_facts": False, "tags": ["own"], "tasks": [{"debug": {"msg": "Hello."}}]}
    (tmp_path / "own.yml").write_text(json.dumps([{"import_playbook": "gpufleet.cluster.site"}, own]))
    code, lines, _, runs = site({"a1": "drifted", "a2": "drifted"}, "--tags", "own", playbook="own.yml")
    assert (code, runs, lines[-2]) == (0, 0, "a[1-2]: Hello.")


def test_a_controller_that_cannot_be_reached_is_left_to_each_nodes_plan(site, tmp_path):
    head = {"ansible_connection": "ssh", "ansible_ssh_executable": str(tmp_path / "ssh")}
    (tmp_path / "ssh").write_text(
        "#!/bin/sh\necho 'ssh: connect to host head port 22: No route to host' >&2\nexit 255\n"
    )
    (tmp_path / "ssh").chmod(0o755)
    (tmp_path / "head.json").write_text(json.dumps({"slurm_controller": {"hosts": {"head": head}}}))
    code, lines, _, runs = site({"a1": "converged", "a2": "converged"}, "-i", "head.json", group="slurm_nodes")
    assert (code, runs, lines[1]) == (0, 2, "Plan: 0 of 2 hosts to change.")
