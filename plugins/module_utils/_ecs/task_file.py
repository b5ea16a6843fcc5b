"""Reads a task definition in the forms that people have, and spells it as ECS's API does."""

from __future__ import annotations

import json
import re
from collections.abc import Mapping
from typing import Any

from .._host import files
from .._host.errors import Refusal
from .._yaml import tree

MAX_CHARACTERS = 1 << 18
MAX_DEPTH = 12
# Their keys are the user's own.
MAPS = ("dockerLabels", "options", "driverOpts", "labels")
# Their values are the user's own text.
TEXTS = ("environment", "command", "entryPoint", *MAPS)
NETWORK_MODES = ("bridge", "host", "awsvpc", "none")


def objects(owner: Mapping[str, Any], key: str) -> list[dict[str, Any]]:
    found = owner.get(key) or []
    if not isinstance(found, list) or not all(isinstance(item, dict) for item in found):
        raise Refusal(f"{key} must be a list of objects.")
    return found


def _respelled(value: Any, source: str, from_yaml: bool, parents: tuple[str, ...] = ()) -> Any:
    """With keys in camelCase, since Terraform also takes `Memory`, and with 1024.0 as 1024."""
    if len(parents) > MAX_DEPTH:
        raise Refusal(f"A task definition is nested deeper than the limit of {MAX_DEPTH}.")
    text_of = next((parent for parent in parents if parent in TEXTS), None)
    if isinstance(value, list):
        return [_respelled(item, source, from_yaml, (*parents, "")) for item in value]
    if isinstance(value, dict):
        names = {key: str(key) if text_of in MAPS else _camel_case(str(key)) for key in value}
        return {name: _respelled(value[key], source, from_yaml, (*parents, name)) for key, name in names.items()}
    if text_of and from_yaml and isinstance(value, (int, float)):
        raise Refusal(f"{source}: put each number, `yes` and `no` under {text_of} in quotes. YAML reads 0.10 as 0.1.")
    return int(value) if isinstance(value, float) and value.is_integer() and not text_of else value


def _camel_case(key: str) -> str:
    return key[0].lower() + key[1:] if re.match("[A-Z][a-z]", key) else key


def _one_of(value: object, choices: tuple[str, ...], what: str) -> str:
    for choice in choices:
        if str(value).strip().lower() == choice.lower():
            return choice
    raise Refusal(f"{what} is {str(value)[:40]!r}. It must be {' or '.join(choices)}.")


def _respell_choices(definition: dict[str, Any]) -> None:
    if definition.get("networkMode"):
        definition["networkMode"] = _one_of(definition["networkMode"], NETWORK_MODES, "networkMode")
    for container in objects(definition, "containerDefinitions"):
        for requirement in objects(container, "resourceRequirements"):
            # ECS has other devices too, and may get more.
            if re.search("gpu|nvidia", str(requirement.get("type") or "gpu"), re.IGNORECASE):
                requirement["type"] = _one_of(requirement.get("type"), ("GPU",), "A GPU requirement's type")
            if requirement["type"] == "GPU" and isinstance(requirement.get("value"), str):
                requirement["value"] = re.sub(r"(?<=[0-9])\.0+$", "", requirement["value"].strip().upper())


def _is_json(text: str) -> bool:
    """Broken JSON is not tried as YAML, which would read a comment in it as a key."""
    return bool(re.match(r"\s*(?:[\[{]|//|/\*)", text))


def _parsed(text: str, source: str) -> Any:
    if len(text) > MAX_CHARACTERS:
        raise Refusal(f"{source} is larger than the limit of {MAX_CHARACTERS >> 10} KiB.")
    if not text.strip():
        raise Refusal(f"{source} is empty.")
    if not _is_json(text):
        return tree.parse(text, source, kubernetes=True)[1]
    try:
        return json.loads(text)
    except (ValueError, RecursionError) as error:
        raise Refusal(f"{source} is not JSON: {error}.") from error


def load(given: object = None, path: str | None = None) -> dict[str, Any]:
    """From the console's JSON, all that describe-task-definition prints, or Terraform's list of containers."""
    source, from_yaml = path or "task_definition", False
    if (given is None) == (path is None):
        raise Refusal("Give either task_definition or task_definition_file.")
    if path and (given := files.read(path)) is None:
        raise Refusal(f"There is no file {path}.")
    if isinstance(given, str):
        text = given.removeprefix("\ufeff")
        given, from_yaml = _parsed(text, source), not _is_json(text)
    given = {"containerDefinitions": given} if isinstance(given, list) else given
    definition = given.get("taskDefinition", given) if isinstance(given, dict) else None
    respelled: dict[str, Any] = _respelled(definition, source, from_yaml) if isinstance(definition, dict) else {}
    if not objects(respelled, "containerDefinitions"):
        raise Refusal(
            f"{source} has no containerDefinitions. It must be a task definition as ECS writes it, "
            "or a list of its containers."
        )
    _respell_choices(respelled)
    return respelled
