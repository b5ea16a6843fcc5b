"""The action plugins and the callback on the oldest and the newest ansible-core, with Python 3.9 on the nodes.

Each node is a folder with a fake GPU and a fake systemd. The roles, the plugins and the module are the real ones.
"""

import json
import os
import re
import shutil
import subprocess
import textwrap
from dataclasses import dataclass
from pathlib import Path

import pytest
import yaml
from ansible.parsing.vault import VaultLib, VaultSecret

from lab import environments, package
from lab.settings import CHECKOUT
from tests.integration import test_second_operation
from tests.support.gpu_host import GpuHost, xid

pytestmark = pytest.mark.slow

SYSTEMCTL = """case "$*" in
start*) touch started ;;
show*gpufleet-health.timer*) [ -e started ] && echo LoadState=loaded ActiveState=active UnitFileState=enabled ;;
show*) false ;;
esac > shown || echo LoadState=not-found ActiveState=inactive > shown
xargs -rn1 < shown"""
NEW_HOST = "Host(label="
HOST_IN_A_FOLDER = "Host(Path(os.environ['NODE_ROOT']), dict(os.environ), is_root=True, label="
GROUP_VARIABLES = """
ansible_connection: local
ansible_become: false
gpu_audit_roles: [gpu_health]
seconds: 20
gpu_health_timeout: "{{ seconds * 2 }}"
# The other name is a default of the role.
gpu_health_slowdown_seconds: "{{ gpu_health_fabric_grace_seconds + 1 }}"
gpu_health_expected_pcie_width: "{{ width | default(omit) }}"
gpu_health_severities: {xid_13: "{{ severity | default(omit) }}", xid_31: "{{ 'ERROR' | lower }}"}
gpu_health_acton: drain
"""


@dataclass
class Run:
    code: int
    lines: list[str]
    warnings: str


@dataclass
class Fleet:
    folder: Path
    environment: dict[str, str]

    def add(self, name, variables=""):
        node = GpuHost(self.folder / name)
        node.gpus({})
        node.program("systemctl", SYSTEMCTL)
        python = f'#!/bin/sh\nNODE_ROOT={node.root} PATH={node.path} exec {environments.node_python()} "$@"\n'
        node.write("python", python).chmod(0o755)
        own = f"ansible_python_interpreter: {node.root}/python\n{variables}"
        (self.folder / f"host_vars/{name}.yml").write_text(own)
        with (self.folder / "hosts").open("a") as hosts:
            hosts.write(f"{name}\n")
        return node

    def play(self, name, *options):
        done = subprocess.run(
            ["ansible-playbook", f"gpufleet.cluster.{name}", "-i", "hosts", "--vault-password-file=password", *options],
            cwd=self.folder,
            env=self.environment,
            input="",
            capture_output=True,
            text=True,
            timeout=300,
        )
        print(done.stdout, done.stderr)
        assert not re.search("DEPRECATION|Failure using method|Callback dispatch", done.stdout + done.stderr)
        return Run(done.returncode, done.stdout.splitlines(), " ".join(done.stderr.split()))


@pytest.fixture(scope="module")
def collections(tmp_path_factory):
    installed = package.install(tmp_path_factory.mktemp("collections"))
    path = installed / "plugins/module_utils/_host/ansible_host.py"
    assert path.read_text().count(NEW_HOST) == 1
    path.write_text(path.read_text().replace(NEW_HOST, HOST_IN_A_FOLDER) + "import os\nfrom pathlib import Path\n")
    return installed.parents[2]


@pytest.fixture(params=environments.CORES)
def core(request):
    return environments.core(request.param)


@pytest.fixture
def fleet(core, collections, tmp_path):
    for name in ("group_vars", "host_vars"):
        (tmp_path / name).mkdir()
    (tmp_path / "group_vars/gpu_nodes.yml").write_text(GROUP_VARIABLES)
    (tmp_path / "hosts").write_text("[gpu_nodes]\n")
    (tmp_path / "password").write_text("password")
    config = {"ANSIBLE_CONFIG": str(CHECKOUT / "inventories/example/ansible.cfg"), "ANSIBLE_FORCE_COLOR": "0"}
    return Fleet(tmp_path, os.environ | environments.variables(core, collections) | config)


def vaulted(text):
    return "!vault " + yaml.safe_dump(VaultLib().encrypt(text, VaultSecret(b"password")).decode(), default_style='"')


def health_checks(node):
    return json.loads((node.root / "etc/gpufleet/health.json").read_text())["checks"]


def test_site_and_the_audit_take_templated_omitted_and_vaulted_variables(fleet):
    plain = fleet.add("gpu1")
    secret = fleet.add("gpu2", f"width: '16'\ngpu_health_timeout: {vaulted('47')}severity: {vaulted('ignore')}")
    refusing = fleet.add("gpu3", "gpu_health_expected_gpus: 8")

    run = fleet.play("site", "--tags", "gpu_health")
    assert (run.code, run.lines[-1]) == (2, "Failed: gpu3.")
    assert run.lines[1].startswith("FAILED on gpu3: gpu_health: gpu_health_expected_gpus is 8 and this host has 1")
    assert [line for line in run.lines if re.fullmatch(r"\w+ on \S+:", line)] == ["gpu_health on gpu[1-2]:"]
    assert (run.warnings.count("[WARNING]"), "The nearest name is gpu_health_action." in run.warnings) == (1, True)
    assert not (refusing.root / "etc").exists()
    usual = {"timeout": 40, "slowdown_seconds": 601, "fabric_grace_seconds": 600, "severities": {"xid_31": "error"}}
    assert health_checks(plain) == usual
    own = {"timeout": 47, "expected_pcie_width": 16, "severities": {"xid_13": "ignore", "xid_31": "error"}}
    assert health_checks(secret) == usual | own
    # The health check is a program of its own, which the node's Python runs.
    check = [plain.root / "python", plain.root / "usr/local/lib/gpufleet/health.pyz", "--help"]
    assert "usage" in subprocess.run(check, capture_output=True, text=True, timeout=60, check=True).stdout

    secret.log((0, xid(79)))
    run = fleet.play("audit_fleet", "-e", "gpu_audit_fail_on=unhealthy")
    rows = json.loads((fleet.folder / "gpu-audit/audit.json").read_text())["hosts"]
    found = {row["name"]: [each["check"] for each in row["problems"]] for row in rows}
    assert found == {"gpu1": [], "gpu2": ["xid_79"], "gpu3": ["gpu_missing", "refusal"]}
    assert (run.code, run.lines[-2:]) == (2, ["FAILED: unhealthy: gpu2, gpu3.", "The run has failed."])


def test_a_wrong_value_fails_the_run_though_no_other_host_has_work(fleet):
    fleet.add("gpu1", "gpu_health_state: absent")
    fleet.add("gpu2", "gpu_health_timeout: soon")
    fleet.add("gpu3", "gpu_health_timeout: '{{ typo }}'")
    run = fleet.play("site", "--skip-tags", "nvidia_driver,nvidia_container_toolkit")
    failures = {line.split()[2]: line for line in run.lines if line.startswith("FAILED on")}
    assert (run.code, run.lines[-1]) == (2, "Failed: gpu[2-3].")
    assert "gpu_health_timeout" in failures["gpu2:"]
    assert "'typo' is undefined" in " ".join(run.lines)
    assert any(line.startswith("Plan: 0 of 3 hosts to change") for line in run.lines)


@pytest.mark.thorough
def test_the_manuals_new_component_needs_only_its_role_its_planner_and_the_list(fleet, collections):
    shutil.copytree(collections, fleet.folder / "copy")
    fleet.environment["ANSIBLE_COLLECTIONS_PATH"] = str(fleet.folder / "copy")
    collection = fleet.folder / "copy/ansible_collections/gpufleet/cluster"
    spec = {"argument_specs": {"main": {"options": {"gpu_motd_text": {"type": "str", "default": ""}}}}}
    (collection / "roles/gpu_motd/meta").mkdir(parents=True)
    (collection / "roles/gpu_motd/meta/argument_specs.yml").write_text(json.dumps(spec))
    example = re.search(r"(?s)```python\n(.*?)```", (CHECKOUT / "docs/contributing.md").read_text())[1]
    imports = "from __future__ import annotations\nfrom .._host.plan import Plan\n"
    (collection / "plugins/module_utils/_node/gpu_motd.py").write_text(imports + textwrap.dedent(example))
    listed = collection / "plugins/module_utils/_node/components.py"
    text = listed.read_text().replace("COMPONENTS = (", 'COMPONENTS = (Component("gpu_motd"),')
    listed.write_text(text.replace("if TYPE_CHECKING:\n", "if TYPE_CHECKING:\n    from . import gpu_motd\n"))

    asking, other = fleet.add("gpu1", "gpu_motd_text: Welcome."), fleet.add("gpu2", "gpu_motd_txt: Welcome.")
    run = fleet.play("site", "--tags", "gpu_motd")
    assert (run.code, "The nearest name is gpu_motd_text." in run.warnings) == (0, True)
    assert ((asking.root / "etc/motd.d/gpufleet").read_text(), (other.root / "etc").exists()) == ("Welcome.", False)


def test_each_module_and_its_helpers_import_on_a_node_with_nothing_from_pip(collections, tmp_path):
    (ansible,) = environments.core("oldest").parent.glob("lib/*/site-packages/ansible")
    (tmp_path / "ansible").symlink_to(ansible)
    files = sorted(collections.glob("ansible_collections/gpufleet/cluster/plugins/module*/**/*.py"))
    names = [".".join(path.relative_to(collections).with_suffix("").parts) for path in files]
    done = subprocess.run(
        [environments.node_python(), "-B", "-c", "import sys; print(len([*map(__import__, sys.argv[1:])]))", *names],
        env={"PYTHONPATH": os.pathsep.join([str(collections), str(tmp_path)])},
        capture_output=True,
        text=True,
        timeout=120,
    )
    assert (done.returncode, done.stderr) == (0, "")
    assert int(done.stdout) > 100


rollout = test_second_operation.play


@pytest.fixture
def _on_core(core, monkeypatch):
    monkeypatch.setenv("PATH", os.pathsep.join([str(core), *os.get_exec_path()]))


@pytest.mark.thorough
@pytest.mark.usefixtures("_on_core")
def test_a_drain(rollout, tmp_path):
    test_second_operation.test_a_drain_gives_its_holds_back_and_a_refusal_leads_with_its_cause(rollout, tmp_path)


@pytest.mark.usefixtures("_on_core")
def test_a_rollout(rollout, tmp_path):
    test_second_operation.test_it_gets_a_canary_calls_side_by_side_a_rollback_and_the_table(rollout, tmp_path)
