"""The pods of an Argo workflow, and what each inherits."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from .._host.errors import Refusal
from .._yaml import tree
from .._yaml.document import Path, value_at
from .model import Container, MisplacedSetting, Pod, Problem
from .parts import Parts

POD_MAKERS = ("container", "script", "containerSet", "resource", "data")
EXPRESSION, PLACEHOLDER = re.compile(r"\{\{(?:(?!\{\{).)*?\}\}", re.DOTALL), "argo-expression"


def _patched_limits(patch: Any) -> dict[str, Any] | None:
    """The GPU limits in a podSpecPatch by container; None if only a run can tell."""
    if not patch:
        return {}
    text = EXPRESSION.sub(PLACEHOLDER, str(patch))
    try:
        parts = Parts(tree.parse(text, "podSpecPatch", kubernetes=True)[1])
        found = [*parts.containers(("containers",)), *parts.containers(("initContainers",))]
    except (Refusal, Problem):
        return None
    if not isinstance(parts.data, dict) or any(PLACEHOLDER in each.name and each.limit for each in found):
        return None
    return {each.name: str(each.limit).replace(PLACEHOLDER, "{{...}}") for each in found if each.limit is not None}


class _Workflow:
    def __init__(self, parts: Parts, spec: Path) -> None:
        self.parts, self.spec, self.defaults = parts, spec, (*spec, "templateDefaults")
        # The template's own metadata beats both.
        self.inherited = ((*self.defaults, "metadata"), (*spec, "podMetadata"))
        listed = {path: str(parts.mapping(*path).get("name", "")) for path in parts.items(*spec, "templates")}
        self.by_name = {name: path for path, name in listed.items()}
        self.templates = dict(each for path, name in listed.items() for each in self._with_inline(path, name))
        self.pods = {
            path: self._pod(path, name)
            for path, name in self.templates.items()
            if any(parts.mapping(*path).get(maker) is not None for maker in POD_MAKERS)
        }

    def steps(self, template: Path) -> list[Path]:
        """Its steps, or its DAG's tasks."""
        found = self.parts.items(*template, "dag", "tasks")
        for group in self.parts.items(*template, "steps"):
            found += self.parts.items(*group)
        return found

    def _with_inline(self, template: Path, name: str) -> Iterator[tuple[Path, str]]:
        yield template, name
        for step in self.steps(template):
            if self.parts.mapping(*step, "inline"):
                yield from self._with_inline((*step, "inline"), str(self.parts.mapping(*step).get("name", "")))

    def _containers(self, template: Path) -> list[Container]:
        parts = self.parts
        # Argo renames the one container of such a template.
        main = [
            parts.container((*template, maker), "main", (*self.defaults, maker))
            for maker in ("container", "script")
            if parts.mapping(*template).get(maker) is not None
        ] or parts.containers((*template, "containerSet", "containers"), "main")
        others = [*parts.containers((*template, "sidecars")), *parts.containers((*template, "initContainers"))]
        return main + others if main else []

    def _pod(self, template: Path, name: str) -> Pod:
        shared, default, own = (
            self.parts.mapping(*path).get("podSpecPatch") for path in (self.spec, self.defaults, template)
        )
        patches = [_patched_limits(shared), _patched_limits(own or default)]
        limits = {container: limit for patch in patches for container, limit in (patch or {}).items()}
        containers = tuple(replace(each, patched=limits.get(each.name)) for each in self._containers(template))
        metadata = (*template, "metadata")
        return Pod(metadata, self.parts.settings(*self.inherited, metadata), containers, name, None in patches)

    def pods_under(self, start: Path) -> list[Pod]:
        """Those that a template or a step leads to."""
        reached = [start]
        for path in reached:
            called = self.by_name.get(str(self.parts.mapping(*path).get("template")))
            following = self.steps(path) if path in self.templates else [called or (*path, "inline")]
            reached += [each for each in following if each not in reached and value_at(self.parts.data, each)]
        return [self.pods[path] for path in reached if path in self.pods]

    def misplaced(self, everywhere: list[Pod]) -> Iterator[MisplacedSetting]:
        parts = self.parts
        for template, pod in self.pods.items():
            yield from parts.misplaced(pod.metadata, [pod], reaches_pods=True)
            # A template's own `annotations` are for display.
            for holder in (template, *((*template, maker, "metadata") for maker in POD_MAKERS)):
                yield from parts.misplaced(holder, [pod])
        others = [template for template in self.templates if template not in self.pods]
        for owner in (*(step for template in others for step in self.steps(template)), *others):
            for holder in (owner, (*owner, "metadata")):
                if parts.misplaced(holder, []):
                    yield from parts.misplaced(holder, self.pods_under(owner))
        for holder in self.inherited:
            yield from parts.misplaced(holder, everywhere, reaches_pods=True)
        for holder in (("spec", "workflowMetadata"), (*self.spec, "metadata"), ("metadata",)):
            yield from parts.misplaced(holder, everywhere)


def read(parts: Parts, spec: Path) -> tuple[list[Pod], list[MisplacedSetting]]:
    workflow = _Workflow(parts, spec)
    pods = list(workflow.pods.values())
    has_template_ref = parts.mapping(*spec, "workflowTemplateRef") or any(
        parts.mapping(*step, "templateRef") for template in workflow.templates for step in workflow.steps(template)
    )
    if has_template_ref and not pods:
        pods = [Pod((*spec, "podMetadata"), parts.settings(*workflow.inherited), opaque=True)]
    return pods, list(workflow.misplaced(pods))
