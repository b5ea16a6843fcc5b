"""Decides what to apply, from what the cluster has and what it said to a dry run."""

from __future__ import annotations

import json
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from enum import Enum
from typing import Any

from .._host.errors import Refusal
from .._yaml.document import value_at
from .model import DRIVER, LABEL, PREFIX, TYPES
from .objects import PREREQUISITES, Object, describe, identity, reference
from .workloads import POD_TEMPLATES, kind_of, name_of

LAST_APPLIED = "kubectl.kubernetes.io/last-applied-configuration"
POD, JOB, WORKFLOW = ("", "Pod"), ("batch", "Job"), ("argoproj.io", "Workflow")
# Controllers write to these, so a difference from the live object is no reason to touch them.
RUN_ONCE = (POD, JOB, WORKFLOW)
# Deleting anything else, such as a volume claim, could lose data.
REPLACEABLE = (*POD_TEMPLATES, WORKFLOW)
# A Workflow acts on these while it runs.
WORKFLOW_CONTROLS = ("suspend", "shutdown", "activeDeadlineSeconds", "ttlStrategy")
DRY_RUN_NAME = "gpufleet-dry-run"
UNKNOWN_KIND = "Failed to find exact match"


def to_look_up(objects: Sequence[Object]) -> list[Object]:
    return [reference(each) for each in objects if kind_of(each) in RUN_ONCE]


def to_dry_run(objects: Sequence[Object]) -> list[Object]:
    """The objects, then each workload under a new name, so that none is deleted for a successor that is invalid."""
    renamed = [each for each in objects if kind_of(each) in REPLACEABLE]
    return [*objects, *({**each, "metadata": {**each["metadata"], "name": DRY_RUN_NAME}} for each in renamed)]


def _error_message(answer: Mapping[str, Any]) -> str:
    """The server's own words in an error of kubernetes.core, or nothing."""
    text = str(value_at(answer, ("error", "msg")) or "")
    found = re.search(r'"message": ?"(.*?)", ?"(?:reason|code|details)"', text)
    return (re.sub(r"\\+(.)", r"\1", found[1]) if found else text)[:600]


def _changes_fixed_field(answer: Mapping[str, Any]) -> bool:
    """A bad name has the same status, and would pass as a new object under another name."""
    error = answer.get("error") or {}
    return error.get("reason") == "Unprocessable Entity" and bool(re.search("immutable|Forbidden: ", error["msg"]))


def _contains(whole: Any, part: Any) -> bool:
    """Whether it has all of the part, whatever a server or a controller has added."""
    if isinstance(part, dict) and isinstance(whole or {}, dict):
        return all(_contains((whole or {}).get(key), value) for key, value in part.items())
    if isinstance(part, list) and isinstance(whole, list):
        return len(whole) == len(part) and all(map(_contains, whole, part))
    return str(whole) == str(part) or not (whole or part)


def _read_at_start(definition: Object) -> Any:
    """What the API server lets change, although nothing would act on the change."""
    if kind_of(definition) == WORKFLOW:
        return {key: value for key, value in (definition.get("spec") or {}).items() if key not in WORKFLOW_CONTROLS}
    metadata = value_at(definition, (*POD_TEMPLATES[kind_of(definition)], "metadata")) or {}
    settings = {**(metadata.get("annotations") or {}), **(metadata.get("labels") or {})}
    return {TYPES: None, DRIVER: None, **{k: v for k, v in settings.items() if k == LABEL or k.startswith(PREFIX)}}


def _last_applied(live: Object) -> Any:
    return json.loads(value_at(live, ("metadata", "annotations", LAST_APPLIED)) or "null")


def _needs_new_start(definition: Object, live: Object) -> bool:
    if former := _last_applied(live):
        return bool(_read_at_start(former) != _read_at_start(definition))
    return not _contains(_read_at_start(live), _read_at_start(definition))


def _stale_pins(definition: Object, outcome: Object) -> Object | None:
    """A patch that removes them. An apply removes only what an earlier one wrote, and these came another way."""
    if kind_of(definition) not in POD_TEMPLATES or kind_of(definition) in RUN_ONCE:
        return None
    path = (*POD_TEMPLATES[kind_of(definition)], "metadata", "annotations")
    wanted, left = (value_at(each, path) or {} for each in (definition, outcome))
    patch: Any = {key: None for key in (TYPES, DRIVER) if key in left and key not in wanted}
    if not patch:
        return None
    for step in reversed(path):
        patch = {step: patch}
    return {**reference(definition), **patch}


class Action(str, Enum):
    CREATE = "create"
    UPDATE = "update"
    REPLACE = "replace"
    KEEP = "keep"
    # For an object that is being deleted.
    RECREATE = "recreate"


@dataclass
class Plan:
    # Secrets go in after these and before the rest.
    prerequisites: list[Object] = field(default_factory=list)
    delete: list[Object] = field(default_factory=list)
    apply: list[Object] = field(default_factory=list)
    patch: list[Object] = field(default_factory=list)
    actions: list[dict[str, str]] = field(default_factory=list)


@dataclass(frozen=True)
class DryRun:
    objects: Sequence[Object]
    # What kubernetes.core answered to each of to_dry_run(objects).
    answers: Sequence[Object]
    # Those of to_look_up(objects) that exist.
    live: Sequence[Object]

    def _awaits_another(self, definition: Object, error: str) -> bool:
        """A dry run stores nothing, so it misses the namespace, account or kind that the same run makes first."""
        for other in self.objects:
            if UNKNOWN_KIND in error:
                defined = value_at(other, ("spec", "group")), value_at(other, ("spec", "names", "kind"))
                if defined == kind_of(definition):
                    return True
            # As in `namespaces "ml" not found` and `no PriorityClass with name low was found`.
            kind, name = re.escape(other["kind"]), re.escape(name_of(other))
            if re.search(rf'(?i)\b{kind}\S* ("{name}" not|with name {name} was) found', error):
                return True
        return False

    def action(self, definition: Object, answer: Object, as_new: Object | None) -> Action:
        live = next((each for each in self.live if identity(each) == identity(definition)), None)
        leaving = live and live["metadata"].get("deletionTimestamp")
        if live and not leaving and _last_applied(live) == definition:
            return Action.KEEP
        error = _error_message(answer)
        if as_new is not None and (
            _changes_fixed_field(answer) or leaving or (live and _needs_new_start(definition, live))
        ):
            error = _error_message(as_new).replace(DRY_RUN_NAME, name_of(definition))
            # The quota is free again once the old one has gone.
            if not error or "exceeded quota" in error or self._awaits_another(definition, error):
                return Action.RECREATE if leaving else Action.REPLACE
        if error and self._awaits_another(definition, error):
            return Action.CREATE
        if UNKNOWN_KIND in error:
            raise Refusal(
                f"The cluster has no kind {definition['kind']} in {definition['apiVersion']}. Install it first."
            )
        if error:
            raise Refusal(f"The cluster refuses {describe(definition)}: {error}")
        if not value_at(answer, ("result", "metadata", "resourceVersion")):
            return Action.CREATE
        return Action.UPDATE if answer["changed"] or _stale_pins(definition, answer["result"]) else Action.KEEP

    def plan(self, allow_replace: bool) -> Plan:
        plan, refusals, renamed = Plan(), [], iter(self.answers[len(self.objects) :])
        for definition, answer in zip(self.objects, self.answers):
            try:
                action = self.action(definition, answer, next(renamed) if kind_of(definition) in REPLACEABLE else None)
            except Refusal as refusal:
                refusals.append(str(refusal))
                continue
            if action is Action.REPLACE and not allow_replace:
                refusals.append(
                    f"{describe(definition)} cannot be changed in place, and must be replaced, which ends its pods. "
                    "Set eci_workload_allow_replace=true, or give it a new name."
                )
            plan.actions.append({"object": describe(definition), "action": action.value})
            if action in (Action.REPLACE, Action.RECREATE):
                plan.delete.append(reference(definition))
            if action is not Action.KEEP:
                (plan.prerequisites if definition["kind"] in PREREQUISITES else plan.apply).append(definition)
            if action is Action.UPDATE and (patch := _stale_pins(definition, answer["result"])):
                plan.patch.append(patch)
        if refusals:
            raise Refusal("\n".join([*dict.fromkeys(refusals), "Nothing was applied."]))
        return plan
