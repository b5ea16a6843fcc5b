"""What a module has done so far, so that a failure reports it too."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any

from .errors import FleetError
from .ownership import Held


@dataclass
class Report:
    check_mode: bool = False
    changed: bool = False
    values: dict[str, Any] = field(default_factory=dict)
    warnings: list[str] = field(default_factory=list)

    def change(self, before: object, after: object) -> None:
        self.changed = True
        self.values["diff"] = {"before": before, "after": after}


@contextmanager
def reporting(module: Any) -> Iterator[Report]:
    """Ends the AnsibleModule with the report."""
    report, failure = Report(module.check_mode), None
    try:
        yield report
    except Held as held:
        # For the action plugin, which judges whether the holder lives.
        failure, report.values["held"] = str(held), held.as_dict()
    except FleetError as error:
        failure = str(error)
    for warning in dict.fromkeys(report.warnings):
        module.warn(warning)
    if failure is not None:
        module.fail_json(msg=failure, changed=report.changed, **report.values)
    module.exit_json(changed=report.changed, **report.values)
