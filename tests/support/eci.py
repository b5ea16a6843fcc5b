"""Small manifests, and eci_manifest run on them in this process."""

import tempfile
from pathlib import Path

import yaml

from lab.settings import CHECKOUT
from tests.support.on_cloud import run_module

FIXTURES = CHECKOUT / "tests/fixtures/eci"
TYPES, DRIVER = "k8s.aliyun.com/eci-use-specs", "k8s.aliyun.com/eci-gpu-driver-version"
LABEL, GPU = "alibabacloud.com/eci", "nvidia.com/gpu"
T4, A10, V100_X4 = "ecs.gn6i-c4g1.xlarge", "ecs.gn7i-c8g1.2xlarge", "ecs.gn6v-c8g1.8xlarge"
L20, VGPU, AMD = "ecs.gn8is.2xlarge", "ecs.vgn6i-m4-vws.xlarge", "ecs.c7a.2xlarge"
PLAIN_KINDS = ["Pod", "Deployment", "StatefulSet", "ReplicaSet", "Job", "CronJob"]
ARGO_KINDS = ["Workflow", "WorkflowTemplate", "ClusterWorkflowTemplate", "CronWorkflow"]


def container(name="main", gpus=None, image="example.com/app:1", **resources):
    resources = {**({"limits": {GPU: gpus}} if gpus is not None else {}), **resources}
    return {"name": name, "image": image, **({"resources": resources} if resources else {})}


def metadata(types=None, driver=None, label="true"):
    annotations = {key: value for key, value in ((TYPES, types), (DRIVER, driver)) if value is not None}
    return {"annotations": annotations, "labels": {LABEL: label} if label else {}}


def plain(kind="Deployment", containers=None, meta=None, name="app"):
    meta = meta or {}
    pod = {"metadata": meta, "spec": {"containers": containers or [container()]}}
    if kind == "Pod":
        return {"apiVersion": "v1", "kind": kind, **pod, "metadata": {"name": name, **meta}}
    if kind.endswith("Job"):
        pod["spec"]["restartPolicy"] = "Never"
        version, spec = "batch/v1", {"template": pod}
        spec = {"schedule": "0 3 * * *", "jobTemplate": {"spec": spec}} if kind == "CronJob" else spec
    else:
        pod["metadata"] = {**meta, "labels": {"app": name, **meta.get("labels", {})}}
        version, spec = "apps/v1", {"selector": {"matchLabels": {"app": name}}, "template": pod}
    return {"apiVersion": version, "kind": kind, "metadata": {"name": name}, "spec": spec}


def step(name="work", gpus=None, **fields):
    return {"name": name, "container": container(gpus=gpus), **fields}


def workflow(*templates, kind="Workflow", name="flow", **spec):
    templates = list(templates) or [step()]
    spec = {"entrypoint": templates[0]["name"], "templates": templates, **spec}
    spec = {"schedules": ["0 3 * * *"], "workflowSpec": spec} if kind == "CronWorkflow" else spec
    return {"apiVersion": "argoproj.io/v1alpha1", "kind": kind, "metadata": {"name": name}, "spec": spec}


def dump(*objects):
    return yaml.safe_dump_all(objects, sort_keys=False)


def attempt(*objects, **options):
    """Takes objects or one text. The result also has the text that was written."""
    with tempfile.TemporaryDirectory() as folder:
        src, dest = Path(folder, "in.yaml"), Path(folder, "out.yaml")
        src.write_bytes((objects[0] if isinstance(objects[0], str) else dump(*objects)).encode())
        result = run_module("eci_manifest", src=str(src), dest=str(dest), **options)
        assert dest.exists() != bool(result.get("failed"))
        return {**result, "text": dest.read_bytes().decode() if dest.exists() else None}


def pinned(*objects, **options):
    """Also verifies that pinning again changes nothing."""
    result = attempt(*objects, **options)
    assert not result.get("failed"), result["msg"]
    assert attempt(result["text"], **options)["text"] == result["text"]
    return result


def codes(result):
    return sorted(finding["code"] for finding in result["findings"])
