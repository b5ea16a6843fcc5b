"""The playbooks on the oldest and the newest ansible-core.

test_core_versions.py has the quicker tests with fake nodes, and the scenario install runs the playbooks on real ones.
"""

import json
import os
import subprocess
import sys

import pytest

from lab import environments, package
from lab.settings import CHECKOUT
from tests.support.ecs_secrets import assert_only_secrets_are_hidden
from tests.support.ecs_tasks import container, task

pytestmark = pytest.mark.thorough
PLAYBOOKS = sorted(path.stem for path in CHECKOUT.glob("playbooks/*.yml"))


@pytest.fixture(scope="module")
def collections(tmp_path_factory):
    return package.install(tmp_path_factory.mktemp("collections")).parents[2]


@pytest.fixture(params=environments.CORES)
def play(request, collections, tmp_path):
    variables = os.environ | environments.variables(environments.core(request.param), collections)
    variables["ANSIBLE_CALLBACK_RESULT_FORMAT"] = "json"

    def play_(name, *options, ok=True, **extra):
        playbook = name if name.endswith(".yml") else f"gpufleet.cluster.{name}"
        argv = ["ansible-playbook", playbook, "-e", json.dumps(extra), *options]
        done = subprocess.run(argv, cwd=tmp_path, env=variables, input="", capture_output=True, text=True, timeout=300)
        said = " ".join((done.stdout + done.stderr).split())
        assert (done.returncode == 0) == ok, said
        assert "[DEPRECATION" not in said
        return said

    return play_


@pytest.mark.parametrize("name", PLAYBOOKS)
def test_a_playbook_loads(play, name):
    assert f"{name}.yml" in play(name, "--syntax-check", "-i", CHECKOUT / "inventories/example")


def test_check_task_fit_needs_only_ansible_core(play, tmp_path):
    (tmp_path / "task.json").write_text(json.dumps(task(container("1"), memory=1024)))
    host = {"cpu": 4096, "memory_mib": 16000, "gpus": 2}
    assert "Copies that fit: 2" in play("check_task_fit", ecs_task_fit_file="task.json", ecs_task_fit_host=host)


@pytest.mark.parametrize(
    ("name", "variables", "command"),
    [
        ("deploy_ecs_cluster", {"ecs_gpu_cluster_name": "a"}, "pip install --upgrade boto3"),
        ("use_capacity_block", {"pcluster_capacity_block": {"name": "a"}}, "pip install --upgrade boto3"),
        ("set_pcluster_fleet_state", {"pcluster_capacity_fleet_state": "running"}, "pip install --upgrade boto3"),
        ("run_eci_workload", {"eci_workload_src": "a.yml"}, "ansible-galaxy collection install kubernetes.core"),
    ],
)
def test_a_playbook_says_what_to_install(play, name, variables, command):
    assert command in play(name, ok=False, pcluster_capacity_cluster_name="a", **variables)


@pytest.mark.parametrize(
    ("name", "variable"),
    [("deploy_ecs_cluster", "ecs_gpu_cluster_state"), ("release_capacity_block", "pcluster_capacity_release_to")],
)
def test_variables_are_checked_against_the_roles_spec(play, name, variable):
    assert f"value of {variable} must be one of" in play(name, ok=False, **{variable: "gone"})


def test_a_capacity_playbooks_action_outranks_the_inventory_and_facts(play, tmp_path):
    variables = {
        "pcluster_capacity_action": "junk",
        "pcluster_capacity_job_timeout": "{{ pcluster_capacity_wait_timeout }}",
    }
    (tmp_path / "hosts.json").write_text(json.dumps({"all": {"vars": variables}}))
    earlier = {
        "hosts": "localhost",
        "gather_facts": False,
        "tasks": [{"set_fact": {"pcluster_capacity_action": "use"}}],
    }
    (tmp_path / "own.yml").write_text(
        json.dumps([earlier, {"import_playbook": "gpufleet.cluster.release_capacity_block"}])
    )
    said = play("own.yml", "-i", "hosts.json", ok=False, pcluster_capacity_cluster_name="a")
    assert "Set pcluster_capacity_release_to" in said


def test_only_secrets_are_hidden(play, tmp_path):
    assert_only_secrets_are_hidden(play, tmp_path)


@pytest.mark.parametrize(
    "own",
    [
        {"import_playbook": "gpufleet.cluster.site"},
        {
            "hosts": "all",
            "gather_facts": False,
            "tasks": [{"import_role": {"name": "gpufleet.cluster.gpu_health", "rolespec_validate": False}}],
        },
    ],
    ids=["site", "role"],
)
def test_a_value_may_refer_to_a_default_and_the_variables_of_unused_roles_are_not_evaluated(play, tmp_path, own):
    """The module refuses the severity, and so shows the value that it got."""
    (tmp_path / "ansible.cfg").write_text("[defaults]\nprivate_role_vars = true\n")
    here = {"ansible_connection": "local", "ansible_become": False, "ansible_python_interpreter": sys.executable}
    here["gpufleet_roles"] = ["gpu_health"]
    (tmp_path / "hosts.json").write_text(json.dumps({"gpu_nodes": {"hosts": {"here": here}}}))
    (tmp_path / "own.yml").write_text(json.dumps([own]))
    run = ("own.yml", "-i", "hosts.json", "--check")
    unused = {"ecs_agent_cluster": "{{ lookup('file', 'missing') }}"}
    severities = {"xid_79": "not-{{ gpu_health_action }}"}
    assert "not-auto" in play(*run, ok=False, gpu_health_severities=severities, **unused)
    assert "'typo' is undefined" in play(*run, ok=False, gpu_health_timeout="{{ typo }}")
