"""One host's row in an audit. Its fields are those of the JSON report, so they are public."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import asdict, dataclass, field
from typing import Any

UNHEALTHY, UNREACHABLE, FAILED, OUTDATED, DRIFT, WARNING, OK = STATUSES = (
    "unhealthy",
    "unreachable",
    "failed",
    "outdated",
    "drift",
    "warning",
    "ok",
)
MAX_MESSAGE = 2000
ADVICE = {
    UNREACHABLE: "Check that the host is up, and that Ansible can log in to it.",
    FAILED: "Mend the cause, and run the audit again.",
}


@dataclass(frozen=True)
class Problem:
    # Any status but ok.
    kind: str
    check: str
    message: str
    advice: str = ""
    gpu: str | None = None


@dataclass(frozen=True)
class Row:
    name: str = ""
    problems: list[Problem] = field(default_factory=list)
    unchecked: list[str] = field(default_factory=list)
    healthy: bool | None = None
    gpus: list[dict[str, Any]] = field(default_factory=list)
    driver: str | None = None
    driver_installed: str | None = None
    driver_pin: str | None = None
    kernel_module: str | None = None
    cuda: str | None = None
    cuda_toolkits: list[str] = field(default_factory=list)
    system: str | None = None
    kernel: str | None = None
    toolkit: str | None = None
    default_runtime: str | None = None
    pending_reboot: str | None = None
    scheduler: str | None = None
    scheduler_state: str | None = None
    scheduler_reason: str | None = None

    @property
    def kinds(self) -> list[str]:
        """Worst first."""
        return [kind for kind in STATUSES if any(problem.kind == kind for problem in self.problems)] or [OK]

    @property
    def status(self) -> str:
        return self.kinds[0]

    @property
    def audited(self) -> bool:
        return self.healthy is not None

    @property
    def models(self) -> list[str]:
        """One for each GPU. Without a driver only the PCI id is known, unless a twin tells the name."""
        names = {gpu["pci_id"]: gpu["name"] for gpu in self.gpus if gpu["name"]}
        return [gpu["name"] or names.get(gpu["pci_id"]) or gpu["pci_id"] or "unknown" for gpu in self.gpus]

    @property
    def cards(self) -> str:
        models = self.models
        return ", ".join(f"{models.count(model)} x {model}" for model in dict.fromkeys(models))

    def as_dict(self) -> dict[str, Any]:
        return {"name": self.name, "status": self.status, **asdict(self)}

    @classmethod
    def of(cls, answer: Mapping[str, Any]) -> Row:
        """From what Ansible registered for a host, whether or not the module ran there."""
        name = answer["name"]
        if seen := answer.get("row"):
            problems = sorted(
                (Problem(**each) for each in seen["problems"]), key=lambda each: STATUSES.index(each.kind)
            )
            return cls(**{**seen, "name": name, "problems": problems})
        kind = UNREACHABLE if answer.get("unreachable") else FAILED
        said = " ".join(f"{answer.get('msg', '')} {answer.get('module_stderr', '')}".split())
        said = said.removeprefix("Task failed: ").rstrip(".") or "It gave no answer"
        return cls(name, [Problem(kind, kind, f"{said[:MAX_MESSAGE]}.", ADVICE[kind])])
