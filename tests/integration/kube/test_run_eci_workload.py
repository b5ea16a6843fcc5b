"""The playbook against a real kube-apiserver. A run takes seconds, so each verifies several things."""

import json
import os
import re
import subprocess

import pytest
import yaml

from lab.collections import ensure
from tests.support.eci import (
    A10,
    AMD,
    DRIVER,
    FIXTURES,
    GPU,
    T4,
    TYPES,
    container,
    dump,
    metadata,
    plain,
    workflow,
)

pytestmark = pytest.mark.slow
# The last two would tidy the output, which users get raw.
LEFT_OUT = ("K8S_AUTH_", "ANSIBLE_CALLBACK_RESULT_FORMAT", "ANSIBLE_DISPLAY_SKIPPED_HOSTS")
GROUPS = {"deployments": "apis/apps/v1", "jobs": "apis/batch/v1", "workflows": "apis/argoproj.io/v1alpha1"}


class Project:
    def __init__(self, api, folder):
        self.api, self.folder, self.namespace = api, folder, re.sub("[^a-z0-9]", "", folder.name)
        (folder / "manifests").mkdir()

    def write(self, name, text):
        (self.folder / "manifests" / f"{name}.yaml").write_text(text)

    def path(self, plural):
        return f"/{GROUPS.get(plural, 'api/v1')}/namespaces/{self.namespace}/{plural}"

    def live(self, plural):
        return {each["metadata"]["name"]: each for each in self.api.ask(self.path(plural))["items"]}

    def everything(self):
        return {plural: self.live(plural) for plural in (*GROUPS, "services", "secrets")}

    def run(self, *flags, fails=False, collections=None, **variables):
        variables = {
            "src": "manifests",
            "namespace": self.namespace,
            "kubeconfig": str(self.api.kubeconfig),
            **variables,
        }
        extra = json.dumps({f"eci_workload_{name}": value for name, value in variables.items()})
        environment = {name: value for name, value in os.environ.items() if not name.startswith(LEFT_OUT)}
        environment["ANSIBLE_COLLECTIONS_PATH"] += f":{collections or ensure('kubernetes.core')}"
        # kubernetes.core keeps its list of the server's kinds there.
        environment |= {"TMPDIR": str(self.api.folder), "ANSIBLE_PIPELINING": "true"}
        argv = ["ansible-playbook", "gpufleet.cluster.run_eci_workload", "-e", extra, *flags]
        done = subprocess.run(
            argv, cwd=self.folder, env=environment, input="", capture_output=True, text=True, timeout=300
        )
        shown = " ".join((done.stdout + done.stderr).split())
        assert bool(done.returncode) == fails, done.stdout + done.stderr
        return shown


@pytest.fixture
def project(api, tmp_path):
    return Project(api, tmp_path)


def secret(**data):
    return dump({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "key"}, **data})


def test_applied_reapplied_and_changed(project, api):
    serve, flow = ((FIXTURES / f"{name}.yaml").read_text() for name in ("serve", "workflow"))
    generated = {**workflow(), "metadata": {"generateName": "nightly-"}}
    project.write("a", f"{serve}---\n{flow}---\n{dump(plain('Job', name='batch'), generated)}")
    project.write("z", dump({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": project.namespace}}))

    def pin(gpu, serving):
        workloads = [{"name": "serve", **serving}, {"name": "batch", "instance_types": gpu}]
        templates = [{"name": "train", "instance_types": gpu}, {"name": "prepare", "instance_types": [AMD]}]
        return {"workloads": workloads, "templates": templates}

    first = pin([T4], {"gpu_model": "T4", "containers": ["model", "warmer"]})
    project.run(pin=first)
    pod = project.live("deployments")["serve"]["spec"]["template"]
    assert [each["resources"].get("limits", {}).get(GPU) for each in pod["spec"]["containers"]] == ["1", "1", None]
    assert pod["metadata"]["annotations"][DRIVER] == "tesla=550"
    assert pod["spec"]["containers"][0]["args"] == ["--prompt", "{{ question }}", "{% raw %}"]
    dag, prepare, train = project.live("workflows")["learn"]["spec"]["templates"]
    written = yaml.safe_load(flow)["spec"]["templates"]
    assert (dag, prepare["script"]) == (written[0], written[1]["script"])
    assert train["container"]["args"] == written[2]["container"]["args"]
    assert (prepare["metadata"], train["metadata"]) == (metadata(AMD), metadata(T4, "tesla=535"))

    # Argo's controller writes empty fields back.
    filled = {"spec": {"templates": [{**dag, "inputs": {}}, prepare, train]}}
    api.ask(f"{project.path('workflows')}/learn", filled, "PATCH")
    before = project.everything()
    assert "changed=0" in project.run(pin=first)
    assert project.everything() == before

    second = pin([A10], {"instance_types": [AMD]})
    shown = project.run(pin=second, fails=True)
    assert set(re.findall(r"([A-Z]\w+/\w+) cannot be changed in place", shown)) == {"Workflow/learn", "Job/batch"}
    assert project.everything() == before

    project.run(pin=second, allow_replace="true", resubmit=True)
    after = project.everything()
    pod = after["deployments"]["serve"]["spec"]["template"]
    assert (pod["metadata"]["annotations"], GPU in json.dumps(pod)) == ({TYPES: AMD}, False)
    assert after["jobs"]["batch"]["spec"]["template"]["metadata"]["annotations"][TYPES] == A10
    assert after["workflows"]["learn"]["spec"]["templates"][2]["metadata"]["annotations"][TYPES] == A10
    uids = {each["metadata"]["uid"] for named in after.values() for each in named.values()}
    gone = {name for named in before.values() for name, each in named.items() if each["metadata"]["uid"] not in uids}
    assert gone == {"learn", "batch"}
    assert (len(before["workflows"]), len(after["workflows"])) == (2, 3)


def test_an_error_stops_it_before_anything_is_applied(project, api):
    api.ask("/api/v1/namespaces", {"metadata": {"name": project.namespace}})
    api.ask(project.path("jobs"), plain("Job"))
    before = project.everything()
    project.write("a", (FIXTURES / "serve.yaml").read_text())
    assert "[too_many_gpus]" in project.run(pin=f"{{instance_types: [{T4}], gpu_count: 2}}", fails=True)

    project.write("b", dump(plain("Job", [container("Not_A_Name")]), {**workflow(), "apiVersion": "example.com/v1"}))
    project.write("c", dump(plain(name="Bad_Name")))
    shown = project.run(allow_replace=True, fails=True)
    assert "refuses Deployment/Bad_Name" in shown
    assert re.search(r"refuses Job/app: .*Not_A_Name", shown)
    assert "no kind Workflow in example.com/v1" in shown

    (project.folder / "manifests/c.yaml").unlink()
    project.write("b", secret(data={"token": "hunter2 is no base64"}))
    shown = project.run("-vvv", fails=True)
    assert ("refuses Secret/key" in shown, "hunter2" in shown) == (True, False)
    assert project.everything() == before


def test_check_mode_secrets_and_a_pin_that_came_another_way(project, api):
    api.ask("/api/v1/namespaces", {"metadata": {"name": project.namespace}})
    former = metadata(T4, "tesla=550")
    former["annotations"]["theirs"] = "kept"
    api.ask(project.path("deployments"), plain(meta=former))
    before, pin = project.everything(), {"instance_types": [AMD], "dest": "pinned"}
    project.write("a", dump(plain()))
    project.write("key", secret(stringData={"token": "hunter2{{ x }}"}))
    shown = project.run("--check", "--diff", "-vvv", pin=pin)
    # The files, the plan and the Secret.
    assert "changed=3" in shown
    assert (project.everything(), (project.folder / "pinned").exists()) == (before, False)

    assert not re.search("hunter2|aHVudGVyM", shown + project.run("--diff", "-vvv", pin=pin))
    assert project.live("secrets")["key"]["data"] == {"token": "aHVudGVyMnt7IHggfX0="}
    annotations = project.live("deployments")["app"]["spec"]["template"]["metadata"]["annotations"]
    assert annotations == {TYPES: AMD, "theirs": "kept"}
    assert AMD in (project.folder / "pinned/a.yaml").read_text()
    shown = project.run(pin=pin)
    assert (f"Deployment/app: {AMD}" in shown, "Deployment/app: keep" in shown, "censored" in shown) == (
        True,
        True,
        False,
    )


def test_what_is_missing_is_named(project):
    assert "collection install kubernetes.core" in project.run(collections=project.folder, fails=True)
    assert "It has: gpu." in project.run(pin={"gpu": "T4"}, fails=True)
