"""Node records, from the text of `scontrol show node`: the one form that every Slurm release shares."""

from __future__ import annotations

import re
from collections.abc import Mapping
from dataclasses import asdict, dataclass, field

from ..._host import wording

FREE_TEXT = ("Reason", "Comment", "Extra", "OS")
REASON_INDENT = " " * len("   Reason=")


@dataclass(frozen=True)
class Node:
    name: str
    state: str = "IDLE"
    flags: tuple[str, ...] = ()
    reason: str | None = None
    reason_user: str | None = None
    reason_time: str | None = None
    # By type; "" for GPUs with none.
    gpus: Mapping[str, int] = field(default_factory=dict)
    gres: str | None = None
    cpus: int = 0
    memory_mib: int = 0
    features: tuple[str, ...] = ()
    partitions: tuple[str, ...] = ()
    version: str | None = None
    slurmd_started: str | None = None
    comment: str | None = None
    # Running, suspended or completing.
    jobs: tuple[str, ...] = ()
    # Also for a suspended job, where Slurm counts memory.
    has_allocation: bool = False

    @property
    def dynamic(self) -> bool:
        return "DYNAMIC_NORM" in self.flags

    @property
    def shards(self) -> int:
        return sum(gpu_counts(self.gres or "", "shard").values())

    @property
    def invalid(self) -> bool:
        return "INVALID_REG" in self.flags

    @property
    def responding(self) -> bool:
        return "NOT_RESPONDING" not in self.flags and self.state != "UNKNOWN"

    @property
    def has_drain(self) -> bool:
        return "DRAIN" in self.flags or "FAIL" in self.flags

    @property
    def out_of_service(self) -> bool:
        return self.has_drain or self.state == "DOWN"

    @property
    def busy(self) -> bool:
        # 22.05 shows IDLE under a suspended job.
        return bool(self.jobs) or self.state in ("MIXED", "ALLOCATED") or "COMPLETING" in self.flags

    @property
    def work(self) -> str:
        noun = "jobs" if len(self.jobs) > 1 else "job"
        return f"Slurm {noun} {wording.some(self.jobs)}" if self.jobs else "a Slurm job"

    @property
    def summary(self) -> str:
        return "+".join((self.state, *self.flags)) + (f" ({self.reason})" if self.reason else "")

    def as_dict(self) -> dict[str, object]:
        derived = {
            "gpu_count": sum(self.gpus.values()),
            "dynamic": self.dynamic,
            "drained": self.has_drain and not self.busy,
            "available": self.responding and not self.out_of_service and not self.invalid,
        }
        shown = {key: value for key, value in asdict(self).items() if key != "has_allocation"}
        return {key: list(value) if isinstance(value, tuple) else value for key, value in (shown | derived).items()}


def gres_items(gres: str) -> list[str]:
    """Without the socket notes that Slurm adds, as in gpu:t4:2(S:0,1)."""
    return [item for item in re.sub(r"\([^)]*\)", "", gres).split(",") if item]


def gpu_counts(gres: str, resource: str = "gpu") -> dict[str, int]:
    counts: dict[str, int] = {}
    for item in gres_items(gres):
        name, *rest = item.split(":")
        if name == resource:
            count = int(rest.pop()) if rest and rest[-1].isdigit() else 1
            kind = next((word for word in rest if word != "no_consume"), "")
            counts[kind] = counts.get(kind, 0) + count
    return counts


def _fields(record: str) -> dict[str, str]:
    fields: dict[str, str] = {}
    text_key = None
    for line in record.rstrip("\r\n").replace("\r\n", "\n").split("\n"):
        key, _equals, value = line.removeprefix("   ").partition("=")
        if line.startswith("   ") and key in FREE_TEXT and key not in fields:
            fields[key], text_key = value, key
        elif text_key in ("Reason", "Comment") and not re.match(r"   [A-Z]\w*=", line):
            fields[text_key] += "\n" + line.removeprefix(REASON_INDENT)
        else:
            # The first wins, so that free text cannot pose as a field.
            fields = {**dict(word.split("=", 1) for word in line.split() if "=" in word), **fields}
    return {key: value for key, value in fields.items() if value not in ("(null)", "")}


def _node(fields: Mapping[str, str]) -> Node:
    def listed(key: str) -> tuple[str, ...]:
        return tuple(fields[key].split(",")) if key in fields else ()

    state, *flags = fields.get("State", "UNKNOWN").split("+")
    first, newline, rest = fields.get("Reason", "").partition("\n")
    stamped = re.fullmatch(r"(.*) \[([^][]*)@([^][@]*)\]", first, re.DOTALL)
    # 24.11 keeps showing the old reason after a resume.
    out = state == "DOWN" or bool({"DRAIN", "FAIL", "INVALID_REG"} & set(flags))
    return Node(
        name=fields["NodeName"],
        state=state.rstrip("*"),
        flags=tuple(flags),
        reason=((stamped[1] if stamped else first) + newline + rest or None) if out else None,
        reason_user=stamped[2] if stamped and out else None,
        reason_time=stamped[3] if stamped and out else None,
        gpus=gpu_counts(fields.get("Gres", "")),
        gres=fields.get("Gres"),
        cpus=int(fields.get("CPUTot", 0)),
        memory_mib=int(fields.get("RealMemory", 0)),
        features=listed("AvailableFeatures"),
        partitions=listed("Partitions"),
        version=fields.get("Version"),
        slurmd_started=fields.get("SlurmdStartTime"),
        comment=fields.get("Comment"),
        has_allocation="AllocTRES" in fields,
    )


def parse(text: str) -> list[Node]:
    records = re.split(r"(?:\A|(?<=\n\n)|(?<=\n\r\n))(?=NodeName=\S)", text)
    return [_node(_fields(record)) for record in records if record.startswith("NodeName=")]
