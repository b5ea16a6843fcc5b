"""The hardware that the user states, and which pods each statement is about."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from .._host import versions
from .._host.errors import Refusal
from .._host.versions import Version
from .catalog import nearest
from .model import Pod, Workload, type_names


@dataclass(frozen=True)
class HardwareRequest:
    instance_types: tuple[str, ...] = ()
    gpu_model: str | None = None
    gpu_count: int | None = None
    cuda: Version | None = None
    driver: Version | None = None
    containers: tuple[str, ...] = ()

    @classmethod
    def stated(cls, options: Mapping[str, Any], where: str = "") -> HardwareRequest:
        names = [name for entry in options.get("instance_types") or () for name in type_names(entry) if name]
        request = cls(
            tuple(dict.fromkeys(names)),
            options.get("gpu_model") or None,
            options.get("gpu_count"),
            versions.stated(options.get("cuda_version"), f"{where}cuda_version", "12.4", largest_minor=19),
            versions.stated(options.get("driver_version"), f"{where}driver_version", "550", largest_minor=0),
            tuple(options.get("containers") or ()),
        )
        if request.instance_types and request.gpu_model:
            raise Refusal(f"The hardware is stated twice. Give {where}instance_types or gpu_model, not both.")
        if request.gpu_count is not None and request.gpu_count < 1:
            raise Refusal(f"{where}gpu_count must be 1 or more. For no GPU, name an instance type that has none.")
        if request.cuda and request.cuda.major > 99:
            raise Refusal(f'{where}cuda_version must be a CUDA version such as "12.4", not {request.cuda}.')
        return request

    def __bool__(self) -> bool:
        return any(vars(self).values())

    def within(self, wider: HardwareRequest) -> HardwareRequest:
        """The versions carry over. So does the hardware, unless this one names its own."""
        if not self:
            return self
        base = HardwareRequest() if self.instance_types or self.gpu_model else wider
        own = {field: value for field, value in vars(self).items() if value}
        return replace(replace(base, cuda=wider.cuda, driver=wider.driver), **own)


def _named(options: Mapping[str, Any], option: str) -> dict[str, HardwareRequest]:
    entries = options.get(option) or ()
    if twice := [name for name, times in Counter(entry["name"] for entry in entries).items() if times > 1]:
        raise Refusal(f"{option} names {twice[0]} twice.")
    return {entry["name"]: HardwareRequest.stated(entry, f"{option}[{entry['name']}].") for entry in entries}


def _workload_names(workload: Workload) -> list[str]:
    return [f"{workload.kind}/{workload.name}", workload.name]


def _template_names(workload: Workload, pod: Pod) -> list[str]:
    return [f"{workload.name}/{pod.template}", pod.template] if pod.template else []


def _refuse_unknown(option: str, names: Iterable[str], known: set[str], what: str) -> None:
    for name in names:
        if name not in known:
            hint = f"The nearest is {nearest(name, known)}." if known else "They have none."
            raise Refusal(f"{option} names {name[:80]!r}, but the manifests have no such {what}. {hint}")


@dataclass(frozen=True)
class HardwareRequests:
    everywhere: HardwareRequest
    workloads: dict[str, HardwareRequest]
    templates: dict[str, HardwareRequest]

    @classmethod
    def stated(cls, options: Mapping[str, Any]) -> HardwareRequests:
        return cls(HardwareRequest.stated(options), _named(options, "workloads"), _named(options, "templates"))

    @property
    def each(self) -> list[HardwareRequest]:
        return [self.everywhere, *self.workloads.values(), *self.templates.values()]

    def of(self, workload: Workload, pod: Pod) -> HardwareRequest:
        request = self.everywhere
        for entries, names in (
            (self.workloads, _workload_names(workload)),
            (self.templates, _template_names(workload, pod)),
        ):
            request = next((entries[name].within(request) for name in names if name in entries), request)
        return request

    def refuse_unmet(self, pinned: Sequence[tuple[Workload, Pod]]) -> None:
        names = {name for each, pod in pinned for name in (*_workload_names(each), *_template_names(each, pod))}
        named = (*self.workloads.items(), *self.templates.items())
        unmet = [name for name, request in named if request and name not in names]
        if unmet or (self.everywhere and not pinned):
            raise Refusal(
                f"There is no pod to pin{f' in {unmet[0]}' if unmet else ''}. Give gpu_model or instance_types unless "
                "it names a GPU type. A GPU needs a container of yours, so for a workflow that only refers to a "
                "WorkflowTemplate, pin that."
            )

    def refuse_unknown_names(self, workloads: Sequence[Workload]) -> None:
        """A misspelt name would leave its pod on other hardware, and nothing would tell."""
        pods = [(workload, pod) for workload in workloads for pod in workload.pods]
        known = {name for workload in workloads for name in _workload_names(workload)}
        _refuse_unknown("workloads", self.workloads, known, "workload")
        known = {name for workload, pod in pods for name in _template_names(workload, pod)}
        _refuse_unknown("templates", self.templates, known, "template that makes a pod")
        for request in self.each:
            meant = [pod for workload, pod in pods if self.of(workload, pod).containers == request.containers]
            known = {container.name for pod in meant for container in pod.containers}
            _refuse_unknown("containers", request.containers if meant else (), known, "container in those pods")
