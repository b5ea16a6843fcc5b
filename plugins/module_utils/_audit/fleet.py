"""All rows of an audit, worst first, and whether they should fail the run."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Collection, Iterable
from dataclasses import dataclass

from .._host import wording
from .row import Row, Status

# What each word of fail_on covers.
FAIL_ON = {
    "unhealthy": (Status.UNHEALTHY,),
    "unreachable": (Status.UNREACHABLE, Status.FAILED),
    "drift": (Status.DRIFT, Status.OUTDATED),
    "outdated": (Status.OUTDATED,),
    "warning": (Status.WARNING,),
}


@dataclass(frozen=True)
class Fleet:
    rows: list[Row]
    generated_at: str

    @classmethod
    def of(cls, rows: Iterable[Row], generated_at: str) -> Fleet:
        return cls(sorted(rows, key=lambda row: (list(Status).index(row.status), _natural(row.name))), generated_at)

    @property
    def summary(self) -> dict[str, int]:
        """A host counts once, under its worst status."""
        counts = Counter(row.status for row in self.rows)
        totals = {"hosts": len(self.rows), "gpus": sum(len(row.gpus) for row in self.rows)}
        return {**totals, **{status.value: counts[status] for status in Status}}

    def failures(self, fail_on: Collection[str]) -> list[str]:
        found = [
            f"{word}: {wording.some(names)}."
            for word, kinds in FAIL_ON.items()
            if word in fail_on and (names := [row.name for row in self.rows if set(kinds) & set(row.kinds)])
        ]
        failed = [row for row in self.rows if row.status == Status.FAILED]
        # Most likely a mistake in the variables, which no schedule should pass over.
        if failed and not any(row.audited for row in self.rows):
            found.append(f"No host could be audited. {failed[0].name}: {failed[0].problems[0].message}")
        return found


def _natural(name: str) -> str:
    """gpu2 comes before gpu10."""
    return re.sub(r"[0-9]+", lambda digits: digits[0].zfill(20), name)
