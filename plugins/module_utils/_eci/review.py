"""Pins and checks manifests in memory."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from .._host.errors import Refusal
from .._yaml.document import Document, value_at
from . import check, drivers, pin, workloads
from .catalog import Catalog
from .findings import Finding
from .hardware_request import HardwareRequests
from .manifests import Entry
from .model import DRIVER, LABEL, TYPES, Problem, Workload, type_names


def _refusal(entry: Entry, problem: Problem) -> Refusal:
    return entry.original.refusal((*entry.path, *problem.path), str(problem))


def _workloads(entries: Sequence[Entry]) -> Iterator[tuple[Entry, Workload]]:
    for entry in entries:
        try:
            workload = workloads.read(entry.data) if entry.is_object else None
        except Problem as problem:
            raise _refusal(entry, problem) from problem
        if workload:
            yield entry, workload


def pin_all(entries: Sequence[Entry], requests: HardwareRequests, catalog: Catalog) -> list[str]:
    """Edits the entries' documents, and returns warnings."""
    found = list(_workloads(entries))
    requests.refuse_unknown_names([workload for _entry, workload in found])
    warnings, pinned = [], []
    # An edit reads its document again, so all items of a List share one.
    edits: dict[Document, pin.Changes] = {}
    for entry, workload in found:
        try:
            changes = pin.plan(workload, requests, catalog)
        except Problem as problem:
            raise _refusal(entry, problem) from problem
        edit = edits.setdefault(entry.document, pin.Changes())
        edit.values.update({(*entry.path, *path): value for path, value in changes.values.items()})
        edit.removals += [(*entry.path, *path) for path in changes.removals]
        pinned += [(workload, pod) for pod in changes.pinned]
        if any(pod.is_template_ref and requests.of(workload, pod) for pod in workload.pods):
            warnings.append(f"{workload.describe()} is not pinned itself: its pods are those of a WorkflowTemplate.")
    requests.refuse_unmet(pinned)
    for document, edit in edits.items():
        document.edit(edit.values, edit.removals)
    for version in (request.driver for request in requests.each if request.driver):
        if str(version) != str(branch := drivers.branch_of(version)):
            warnings.append(f"ECI does not keep to driver {version}: the pods get the current release of {branch}.")
    return warnings


def _findings(
    entries: Sequence[Entry], requests: HardwareRequests, catalog: Catalog
) -> Iterator[tuple[Entry, str, Finding]]:
    on_eci = [
        entry.name
        for entry in entries
        if entry.is_object
        and entry.data["kind"] == "Namespace"
        and value_at(entry.data, ("metadata", "labels", LABEL)) == "true"
    ]
    for entry in entries:
        if not entry.is_object:
            message = "This has no apiVersion and kind, so it is not among the definitions."
            yield entry, "", Finding("not_an_object", (), message, "Add them, or move it out of the manifests.")
    for entry, workload in _workloads(entries):
        labelled = value_at(entry.data, ("metadata", "namespace")) in on_eci
        for item in workload.misplaced:
            yield entry, workload.describe(), check.of_misplaced(item)
        for pod in workload.pods:
            for finding in check.of_pod(workload, pod, catalog, requests.of(workload, pod).cuda, labelled):
                yield entry, workload.describe(pod), finding


def check_all(
    entries: Sequence[Entry], requests: HardwareRequests, catalog: Catalog, severities: Mapping[str, str]
) -> list[dict[str, Any]]:
    return [
        {
            "code": finding.code,
            "severity": severities[finding.code],
            "file": entry.original.source,
            "line": entry.original.line_of((*entry.path, *finding.path)),
            "object": name,
            "message": finding.message,
            "fix": finding.fix,
        }
        for entry, name, finding in _findings(entries, requests, catalog)
        if severities[finding.code] != "ignore"
    ]


def describe(finding: Mapping[str, Any]) -> str:
    where = ", ".join(filter(None, (finding["file"], f"line {finding['line']}", finding["object"])))
    return f"{where}: {finding['message']} {finding['fix']} [{finding['code']}]"


def hardware(entries: Sequence[Entry]) -> list[dict[str, Any]]:
    """What each pod that names an instance type will get."""
    return [
        {
            "object": workload.describe(pod),
            "instance_types": type_names(pod.value(TYPES)),
            "driver": pod.value(DRIVER),
            "gpus": {container.name: container.gpus for container in pod.gpu_users},
        }
        for _entry, workload in _workloads(entries)
        for pod in workload.pods
        if TYPES in pod.settings
    ]


def summary(pods: Sequence[Mapping[str, Any]], findings: Sequence[Mapping[str, Any]]) -> list[str]:
    lines = []
    for pod in pods:
        driver = [f"driver {pod['driver']}"] if pod["driver"] else []
        gpus = [f"{count} GPU for {name}" for name, count in pod["gpus"].items()]
        lines.append(f"{pod['object']}: {', '.join([' or '.join(pod['instance_types']), *driver, *gpus])}")
    notes = [describe(each) for each in findings if each["severity"] == "note"]
    return [*(lines or ["No pod names an instance type."]), *notes]
