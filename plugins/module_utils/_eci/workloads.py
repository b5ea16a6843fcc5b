"""Which kinds make pods, and where each describes them."""

from __future__ import annotations

from typing import Any

from .._yaml.document import Path, value_at
from . import argo
from .model import MisplacedSetting, Pod, Problem, Workload, dotted
from .parts import Parts

_TEMPLATE = ("spec", "template")
# By API group and kind, since other projects have a Job too.
POD_TEMPLATES: dict[tuple[str, str], Path] = {
    ("", "Pod"): (),
    ("apps", "Deployment"): _TEMPLATE,
    ("apps", "StatefulSet"): _TEMPLATE,
    ("apps", "ReplicaSet"): _TEMPLATE,
    ("batch", "Job"): _TEMPLATE,
    ("batch", "CronJob"): ("spec", "jobTemplate", *_TEMPLATE),
}
WORKFLOW_SPECS: dict[tuple[str, str], Path] = {
    ("argoproj.io", "Workflow"): ("spec",),
    ("argoproj.io", "WorkflowTemplate"): ("spec",),
    ("argoproj.io", "ClusterWorkflowTemplate"): ("spec",),
    ("argoproj.io", "CronWorkflow"): ("spec", "workflowSpec"),
}


def kind_of(definition: Any) -> tuple[str, str]:
    return definition["apiVersion"].rpartition("/")[0], definition["kind"]


def name_of(definition: Any) -> str:
    return str(value_at(definition, ("metadata", "name")) or value_at(definition, ("metadata", "generateName")) or "")


def _plain(parts: Parts, template: Path) -> tuple[list[Pod], list[MisplacedSetting]]:
    metadata, spec = (*template, "metadata"), (*template, "spec")
    main = parts.mapping(*metadata, "annotations").get("kubectl.kubernetes.io/default-container")
    if not (containers := parts.containers((*spec, "containers"), main)):
        raise Problem(spec, f"{dotted(spec)} has no containers.")
    pod = Pod(metadata, parts.settings(metadata), (*containers, *parts.containers((*spec, "initContainers"))))
    misplaced = parts.misplaced(metadata, [pod], reaches_pods=True)
    for depth in reversed(range(len(spec) + 1)):
        if depth != len(template):
            misplaced += parts.misplaced((*spec[:depth], "metadata"), [pod])
    return [pod], misplaced


def _refuse_near_miss(group: str, kind: str) -> None:
    """It would pass through unchecked, and kubernetes.core would even apply a `deployment`."""
    for known_group, known in (*POD_TEMPLATES, *WORKFLOW_SPECS):
        # Other projects' groups have a dot.
        if kind.strip(" .").lower() == known.lower() and (group.strip().lower() == known_group or "." not in group):
            version = f"{known_group}/{'v1alpha1' if '.' in known_group else 'v1'}".lstrip("/")
            raise Problem(("kind",), f"write apiVersion: {version} and kind: {known}, exactly so.")


def read(definition: Any) -> Workload | None:
    """None for a kind that passes through."""
    kind, parts = kind_of(definition), Parts(definition)
    if kind in POD_TEMPLATES:
        pods, misplaced = _plain(parts, POD_TEMPLATES[kind])
    elif kind in WORKFLOW_SPECS:
        pods, misplaced = argo.read(parts, WORKFLOW_SPECS[kind])
    else:
        _refuse_near_miss(*kind)
        return None
    return Workload(kind[1], name_of(definition), tuple(pods), tuple(misplaced))
