"""Gives the objects of a run their names, their namespaces and their order."""

from __future__ import annotations

import copy
import hashlib
import json
import uuid
from collections.abc import Sequence
from typing import Any

from .._host.errors import Refusal
from .workloads import POD_TEMPLATES, WORKFLOW_SPECS, kind_of, name_of

Object = dict[str, Any]
PREREQUISITES = ("Namespace", "CustomResourceDefinition")
MAX_NAME = 63


def describe(definition: Object) -> str:
    return f"{definition['kind']}/{name_of(definition)}"


def identity(definition: Object) -> tuple[object, ...]:
    return kind_of(definition), definition["metadata"].get("namespace"), definition["metadata"]["name"]


def reference(definition: Object) -> Object:
    names = {key: definition["metadata"][key] for key in ("name", "namespace")}
    return {"apiVersion": definition["apiVersion"], "kind": definition["kind"], "metadata": names}


def _stage(definition: Object) -> int:
    """What a pod or a workflow needs comes before it."""
    if definition["kind"] in PREREQUISITES:
        return 0
    kind = kind_of(definition)
    return 2 if kind in POD_TEMPLATES or (kind in WORKFLOW_SPECS and not kind[1].endswith("Template")) else 1


def prepared(definitions: Sequence[Object], namespace: str, resubmit: bool) -> list[Object]:
    """Each with a namespace and a name, in the order to apply them."""
    found: dict[tuple[object, ...], Object] = {}
    for definition in copy.deepcopy(definitions):
        if not name_of(definition):
            raise Refusal(f"A {definition['kind']} in the manifests has no metadata.name.")
        metadata = definition["metadata"]
        metadata["namespace"] = metadata.get("namespace") or namespace
        if not metadata.get("name"):
            digest = hashlib.sha256(json.dumps(definition, sort_keys=True).encode()).hexdigest()
            suffix = (uuid.uuid4().hex if resubmit else digest)[:8]
            metadata["name"] = str(metadata.pop("generateName"))[: MAX_NAME - len(suffix)] + suffix
        if not isinstance(metadata["name"], str) or not isinstance(metadata["namespace"], str):
            raise Refusal(f"The name and namespace of {describe(definition)} must be text. Put them in quotes.")
        if found.setdefault(identity(definition), definition) != definition:
            raise Refusal(f"The manifests have two different {describe(definition)} in {metadata['namespace']}.")
    return sorted(found.values(), key=_stage)


def elsewhere(objects: Sequence[Object], namespace: str) -> list[str]:
    return [
        f"{describe(each)} names the namespace {each['metadata']['namespace']}, and goes there, not to {namespace}."
        for each in objects
        if each["metadata"]["namespace"] != namespace
    ]
