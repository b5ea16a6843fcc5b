"""ecs.config, read as the agent reads it: each line is trimmed and split at its first `=`, and no more."""

from __future__ import annotations

import json
import re
from collections.abc import Iterator, Mapping
from typing import Any, Optional

from .._host import files
from .._host.errors import Refusal
from .._host.host import Host

USER_FILE = "/etc/ecs/ecs.config"
# Loses to the other. Only with the GPU flag here does the agent wait for GPUs that appear late at boot.
INSTANCE_FILE = "/var/lib/ecs/ecs.config"
CLUSTER, GPU_SUPPORT, RUNTIME = "ECS_CLUSTER", "ECS_ENABLE_GPU_SUPPORT", "ECS_NVIDIA_RUNTIME"
RESERVED_MEMORY, ATTRIBUTES = "ECS_RESERVED_MEMORY", "ECS_INSTANCE_ATTRIBUTES"
SECRET = re.compile("AUTH_DATA|SECRET|TOKEN|PASSWORD|PROXY|ACCESS_KEY", re.IGNORECASE)
NEVER_SECRET = ("username", "email", "no_proxy")
BOM = "\ufeff"

# None removes a key.
Settings = Mapping[str, Optional[str]]


def read(host: Host, path: str) -> str | None:
    """With its BOM, which the agent takes for part of the first key."""
    text = host.read(path)
    if re.search(r"\r[^\r\n]", text or ""):
        raise Refusal(f"{path} ends lines with a lone CR, so the agent reads them as one. Save it with LF.")
    return BOM + text if text is not None and (host.read_bytes(path) or b"").startswith(BOM.encode()) else text


def parse(text: str) -> dict[str, str]:
    pairs = (line.strip().partition("=") for line in text.split("\n"))
    return {key: value for key, equals, value in pairs if equals}


def _intended_key(line: str) -> str | None:
    """The key that a shell or a person would see."""
    found = re.match(rf"[\s{BOM}]*(?:export\s+)?(\w+)\s*=", line)
    return found[1] if found else None


def misreadings(text: str, path: str) -> list[str]:
    found = []
    for number, line in enumerate(text.split("\n"), 1):
        key, (seen, _equals, value) = _intended_key(line), line.strip().partition("=")
        if not key:
            continue
        if seen != key:
            cause = "a BOM, `export`, or a space before `=` becomes part of its name, so it is not set"
        elif re.fullmatch(r"""(".*"|'.*')""", value):
            cause = "the quotes become part of its value"
        elif re.search(r"^\s|\s#", value):
            cause = "a leading space or a comment becomes part of its value"
        elif re.search(r"\$[{(A-Za-z_]|\\$", value) and not SECRET.search(key):
            cause = "variables are not expanded, and lines are not continued"
        elif key == GPU_SUPPORT and value not in ("true", "false"):
            cause = "only exactly `true` makes it look for GPUs"
        else:
            continue
        found.append(f"{path}, line {number}: the ECS agent misreads {key}: {cause}.")
    return found


def edit(text: str, settings: Settings) -> str:
    """A key that is set ends on one line, in the place of its last. Every other line stays."""
    lines = re.findall(r"[^\n]*\n|[^\n]+", text)
    newline = files.newline_of(text)
    for key, value in settings.items():
        places = [at for at, line in enumerate(lines) if _intended_key(line) == key]
        if value is not None and len(places) == 1 and lines[places[0]].strip() == f"{key}={value}":
            continue
        if value is not None and places:
            lines[places.pop()] = f"{key}={value}{newline}"
        elif value is not None:
            lines[-1:] = [line if line.endswith("\n") else line + newline for line in lines[-1:]]
            lines.append(f"{key}={value}{newline}")
        lines = [line for at, line in enumerate(lines) if at not in places]
    return "".join(lines)


def _text(value: object) -> str:
    if isinstance(value, (bool, dict, list)):
        return json.dumps(value, separators=(",", ":"))
    return str(value)


def attributes_of(given: object) -> dict[str, str]:
    """The agent does not start unless every value is text."""
    if isinstance(given, str) and given.lstrip().startswith("{"):
        try:
            given = json.loads(given)
        except (ValueError, RecursionError) as error:
            raise Refusal(f"The attributes are not JSON: {error}.") from error
    if not isinstance(given, dict) or len(given) > 10:
        raise Refusal("Attributes must be a mapping of at most 10 names to values, such as {gpus: 1}.")
    for name, value in given.items():
        if isinstance(value, float):
            raise Refusal(f"The attribute {name} needs quotes: YAML reads both 12.1 and 12.10 as one number.")
        plain = re.fullmatch(r"[\w./\\-]{1,128}", str(name), re.ASCII) and not str(name).startswith("ecs.")
        if not plain or value is None or not re.fullmatch(r"(?! )[\w./\\@: -]{1,128}(?<! )", _text(value), re.ASCII):
            raise Refusal(
                f"ECS does not take the attribute {str(name)[:40]!r}. A name has up to 128 letters, digits and -_/\\. "
                "and does not start with `ecs.`; a value may also have @, : and inner spaces."
            )
    return {str(name): _text(value) for name, value in given.items()}


def _checked(key: str, value: object) -> str:
    text = _text(attributes_of(value) if key == ATTRIBUTES else value)
    if key == GPU_SUPPORT:
        text = {"yes": "true", "1": "true", "no": "false", "0": "false"}.get(text.lower(), text.lower())
    rules = {
        GPU_SUPPORT: (text in ("true", "false"), "true or false"),
        CLUSTER: (re.fullmatch(r"(arn:[\w:-]+:cluster/)?[\w-]{1,255}", text, re.ASCII), "a cluster's name or ARN"),
        RESERVED_MEMORY: (re.fullmatch("[0-9]{1,5}", text) and int(text) < 65536, "0 to 65535 MiB"),
    }
    fits, expected = rules.get(key, (text == text.strip() and not re.search(r"[\r\n\0]", text), "one line, unpadded"))
    if not fits:
        raise Refusal(f"{key} must be {expected}{'' if SECRET.search(key) else f', not {text[:80]!r}'}.")
    return text


def settings_of(given: Mapping[str, object]) -> dict[str, str | None]:
    if odd := [key for key in given if not re.fullmatch(r"[A-Za-z_]\w*", str(key), re.ASCII)]:
        raise Refusal(f"{str(odd[0])[:80]!r} is not the name of a setting, such as ECS_CLUSTER.")
    return {key: None if value is None else _checked(key, value) for key, value in given.items()}


def diff_text(values: Settings, keys: Settings) -> str:
    """For diffs: only these keys, and no secret."""
    return "".join(
        f"{key}={'(hidden)' if SECRET.search(key) else values[key]}\n" for key in keys if values.get(key) is not None
    )


def _secret_leaves(value: object, secret: bool) -> Iterator[str]:
    if isinstance(value, dict):
        for key, item in value.items():
            # Ansible blanks a hidden value wherever it occurs, so a user named `nvidia` would garble our own results.
            if str(key).lower() not in NEVER_SECRET:
                yield from _secret_leaves(item, secret or bool(SECRET.search(str(key))))
    elif isinstance(value, list):
        for item in value:
            yield from _secret_leaves(item, secret)
    elif secret and value is not None and str(value).lower() not in ("", "true", "false"):
        yield str(value)


def secrets_in(given: Mapping[str, Any]) -> dict[str, list[str]]:
    """The values that Ansible must hide, by setting."""
    return {key: found for key, value in given.items() if (found := list(_secret_leaves({key: value}, secret=False)))}
