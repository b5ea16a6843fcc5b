"""What a check can find, and how severe each kind is."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass

from .._host.errors import Refusal
from .._yaml.document import Path
from .catalog import nearest

LEVELS = ("error", "warning", "note", "ignore")
SEVERITIES = {
    "too_many_types": "error",
    "mixed_types": "error",
    "invalid_value": "error",
    "no_gpu_type": "error",
    "too_many_gpus": "error",
    "missing_gpu_limit": "error",
    "invalid_gpu_limit": "error",
    "driver_not_offered": "error",
    "cuda_too_new": "error",
    "misplaced_annotation": "error",
    "misplaced_label": "warning",
    "misspelt_annotation": "warning",
    "missing_label": "warning",
    "not_on_eci": "warning",
    "unknown_type": "warning",
    "unlisted_type": "warning",
    "type_too_small": "warning",
    "unknown_driver": "warning",
    "unused_driver": "warning",
    "default_driver_too_old": "warning",
    "cuda_newer_than_driver": "warning",
    "only_in_pod_metadata": "warning",
    "not_an_object": "warning",
    "driver_not_pinned": "note",
    "driver_release_floats": "note",
    "redundant_setting": "note",
    "not_checked": "note",
}


@dataclass(frozen=True)
class Finding:
    code: str
    path: Path
    message: str
    fix: str


def severities(overrides: Mapping[str, object]) -> dict[str, str]:
    for code, level in overrides.items():
        if code not in SEVERITIES:
            raise Refusal(f"severities: there is no finding {code[:80]!r}. The nearest is {nearest(code, SEVERITIES)}.")
        if level not in LEVELS:
            raise Refusal(f"severities: {code} must be one of {', '.join(LEVELS)}, not {level!r}.")
    return {**SEVERITIES, **{code: str(level) for code, level in overrides.items()}}
