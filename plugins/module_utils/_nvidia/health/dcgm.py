"""NVIDIA's own diagnostic, `dcgmi diag`, in the JSON of DCGM 3 and 4."""

from __future__ import annotations

import json
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from ..._host.host import Host

# By level, with room to spare on a host of eight GPUs.
SECONDS = {1: 300, 2: 1800, 3: 5400, 4: 14400}
# Its severities "isolate", "unknown", "triage" and "reset". Its JSON also says Fail for the other two, "monitor"
# and "config", which cover remarks such as persistence mode being off.
SEVERE = (2, 3, 4, 6)
# By its error id, what has a severe rating and leaves the GPU working: a pending page retirement, a corrupt
# infoROM, a graphics process, and a pending row remap.
MILDER_CHECKS = {6: "remap_pending", 9: "inforom_corrupt", 25: "dcgm_warning", 85: "remap_pending"}
FINE = ("pass", "skip", "not run")


@dataclass(frozen=True)
class Complaint:
    test: str
    message: str
    check: str
    # DCGM's own number for the GPU.
    gpu: str | None = None


@dataclass(frozen=True)
class Diagnosis:
    complaints: tuple[Complaint, ...] = ()
    # Why it gave no result, or only a part.
    failure: str | None = None


def _complaints(test: str, result: Mapping[str, Any]) -> Iterator[Complaint]:
    # A status that we do not know is no pass.
    if str(result.get("status", "pass")).lower() in FINE:
        return
    of_gpu = result.get("entity_group", "GPU") == "GPU"
    gpu = next((str(result[key]) for key in ("entity_id", "gpu_id", "gpu_ids") if key in result and of_gpu), None)
    warnings = result.get("warnings") or "It gives no reason."
    # 3.1 has plain text, and 3.3 another key at level 1.
    for each in warnings if isinstance(warnings, list) else [warnings]:
        warning: Mapping[str, Any] = each if isinstance(each, dict) else {"warning": each}
        message = " ".join(str(warning.get("warning") or warning.get("warnings")).split())[:500]
        check = "dcgm_failed" if warning.get("error_severity") in SEVERE else "dcgm_warning"
        yield Complaint(test, message, MILDER_CHECKS.get(warning.get("error_id", 0), check), gpu)


def _of_test(test: Mapping[str, Any]) -> list[Complaint]:
    name, summary = str(test["name"]), test.get("test_summary", {})
    found = [complaint for result in test.get("results", []) for complaint in _complaints(name, result)]
    if found and not summary.get("warnings"):
        return found
    # DCGM 4 puts what concerns no one GPU in the summary. From 4.5 it also repeats the rest there.
    told = {complaint.message for complaint in found}
    return found + [complaint for complaint in _complaints(name, summary) if complaint.message not in told]


def parse(text: str) -> Diagnosis:
    try:
        document = json.JSONDecoder().raw_decode(text, text.index("{"))[0]
        root = document.get("DCGM Diagnostic") or document["DCGM GPU Diagnostic"]
        tests = [test for category in root.get("test_categories", []) for test in category["tests"]]
        failure = root.get("runtime_error") or (None if tests else "it ran no test")
        return Diagnosis(tuple(each for test in tests for each in _of_test(test)), failure and str(failure)[:500])
    except (ValueError, KeyError, TypeError, AttributeError, RecursionError):
        return Diagnosis(failure=" ".join(text.split())[:500] or "it printed nothing")


def diagnose(host: Host, level: int) -> Diagnosis:
    # Its exit code does not tell a fault from a remark.
    done = host.run("dcgmi", "diag", "-r", str(level), "-j", timeout=SECONDS[level])
    return parse(f"{done.out}\n{done.err}")
