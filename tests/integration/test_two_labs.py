"""The labs of two checkouts on one machine. Each is a copy, so this checkout's own lab is left alone."""

import contextlib
import os
import shutil
import socket
import subprocess
import sys
import uuid
from pathlib import Path

import pytest

from lab import build, tools
from lab.settings import CHECKOUT
from lab.shell import run


class Checkout:
    def __init__(self, parent, **environment):
        # Both have the same last name, as two clones do.
        self.folder = parent / "cluster"
        for name in ("lab", "inventories"):
            shutil.copytree(CHECKOUT / name, self.folder / name)
        inherited = {name: value for name, value in os.environ.items() if name not in ("LAB_ID", "LAB_CLOUD_PORT")}
        self.environment = inherited | environment

    def lab(self, *arguments, ok=True):
        argv = [sys.executable, "-m", "lab", *arguments]
        done = subprocess.run(
            argv, cwd=self.folder, env=self.environment, input="", capture_output=True, text=True, timeout=900
        )
        assert (done.returncode == 0) == ok, done.stdout + done.stderr
        return done.stdout.strip() if ok else done.stderr

    def setting(self, name):
        return self.lab("run", "printenv", name)

    def python(self, code):
        return self.lab("run", sys.executable, "-c", code)

    def over_ssh(self, command):
        return self.lab("run", "ansible", "gpu1", "-i", "inventories/lab", "-a", command).splitlines()[-1]


@pytest.fixture
def checkouts(tmp_path):
    with contextlib.ExitStack() as cleanup:

        def make(**environment):
            made = [Checkout(tmp_path / name, **environment) for name in "ab"]
            for each in made:
                cleanup.callback(shutil.rmtree, each.setting("ANSIBLE_SSH_CONTROL_PATH_DIR"))
                cleanup.callback(shutil.rmtree, Path(each.setting("ANSIBLE_HOME")).parent)
                cleanup.callback(shutil.rmtree, each.setting("ANSIBLE_COLLECTIONS_PATH"))
            return made

        yield make


def test_each_checkout_has_its_own_names_and_state(checkouts, tmp_path):
    first, second = checkouts(XDG_CACHE_HOME=str(tmp_path / ("long" * 30)))
    for name in ("LAB_NAME", "ANSIBLE_SSH_CONTROL_PATH_DIR", "ANSIBLE_HOME", "PCLUSTER_LOG_FILE"):
        assert first.setting(name) != second.setting(name)
    # The longest is the bench's, and ssh adds 17 characters while it connects.
    (Path(first.setting("ANSIBLE_SSH_CONTROL_PATH_DIR")) / "tmp12345678").mkdir()
    with socket.socket(socket.AF_UNIX) as control:
        control.bind(f"{first.setting('ANSIBLE_SSH_CONTROL_PATH_DIR')}/tmp12345678/controller-1000-admin.{'x' * 16}")


def test_a_bad_id_is_refused(tmp_path):
    assert "LAB_ID must be" in Checkout(tmp_path, LAB_ID="../a").lab("run", "true", ok=False)


def test_a_build_removes_only_what_no_lab_uses(checkouts, tmp_path):
    first, second = checkouts(XDG_CACHE_HOME=str(tmp_path))
    for checkout, version in ((first, 1), (second, 2), (second, 3)):
        checkout.python(f"from lab import build; build._once(build.CACHE / 'repo-{version}', '', print)")
    assert sorted(path.name for path in tmp_path.glob("gpufleet-lab/repo-*")) == ["repo-1", "repo-3"]


@pytest.mark.slow
def test_a_lab_leaves_another_labs_cloud_on_its_port_alone(checkouts):
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    first, second = checkouts(LAB_CLOUD_PORT=str(port))
    first.python(f"from lab.cloud import control; control.start({port})")
    try:
        assert "LAB_CLOUD_PORT" in second.lab("cloud", "up", ok=False)
        assert "another lab's cloud" in second.lab("cloud", "end-blocks", ok=False)
        first.lab("cloud", "end-blocks")
    finally:
        first.python("from lab.cloud import control; control.down()")


@pytest.mark.thorough
def test_two_labs_run_side_by_side_and_each_removes_only_its_own(checkouts):
    if problem := tools.docker_problem():
        pytest.skip(f"It needs Docker, but {problem}.")
    first, second = checkouts()
    with contextlib.ExitStack() as cleanup:
        for checkout in (first, second):
            cleanup.callback(checkout.lab, "down")
            checkout.lab("up", "driver")
        nodes = [f"{checkout.setting('LAB_NAME')}-gpu1" for checkout in (first, second)]
        for node in nodes:
            run("docker", "exec", node, "sh", "-c", f"echo {node} > /etc/whose")
        # The first connection is still open when the second is made.
        assert [checkout.over_ssh("cat /etc/whose") for checkout in (first, second)] == nodes
        assert os.listdir(first.setting("ANSIBLE_SSH_CONTROL_PATH_DIR")) == ["gpu1-22-admin"]

        image, copy = build.places(real_driver=False).image, f"copy-{uuid.uuid4().hex}"
        assert run("docker", "inspect", "--format", "{{len .Config.Labels}}", image).strip() == "0"
        run("docker", "commit", nodes[0], copy)
        cleanup.callback(run, "docker", "rmi", copy)
        others = [run("docker", "create", "--network", "none", each, "true").strip() for each in (image, copy)]
        cleanup.callback(run, "docker", "rm", *others)

        first.lab("down")
        left = run("docker", "ps", "--all", "--no-trunc", "--format", "{{.ID}} {{.Names}}").split()
        assert nodes[0] not in left
        assert {nodes[1], *others} <= set(left)
        assert first.setting("LAB_NAME") not in run("docker", "network", "ls")
        assert "END PGP" in second.over_ssh("busybox wget -qO- http://repo/ecs/key")
