"""The oldest versions that a site accepts. A security bulletin names one for each branch of the driver."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass

from .._host import versions
from .._host.errors import Refusal
from .._host.versions import Version
from .row import Problem, Row, Status

DRIVER, TOOLKIT = "gpu_audit_min_driver_version", "gpu_audit_min_toolkit_version"


@dataclass(frozen=True)
class Minimums:
    # Ascending, and one for each branch at most.
    drivers: tuple[Version, ...] = ()
    toolkit: Version | None = None

    @classmethod
    def of(cls, driver: object, toolkit: object) -> Minimums:
        listed = driver if isinstance(driver, list) else driver.split(",") if isinstance(driver, str) else [driver]
        drivers = {versions.stated(each, DRIVER, "580.95.05", largest_minor=399) for each in listed}
        ordered = sorted(filter(None, drivers))
        if len({version.major for version in ordered}) < len(ordered):
            raise Refusal(f"{DRIVER} names two versions of one branch. Keep one.")
        return cls(tuple(ordered), versions.stated(toolkit, TOOLKIT, "1.20.2", largest_minor=99))

    def problems(self, row: Row) -> Iterator[Problem]:
        # A fix that is installed and not loaded protects nothing.
        driver, toolkit = Version.find(row.driver or row.driver_installed or ""), Version.find(row.toolkit or "")
        # A branch that is not listed got no fix, so it has to reach the next one that is.
        floor = next((each for each in self.drivers if driver and each.major >= driver.major), None)
        if driver and floor and driver < floor:
            installed = Version.find(row.driver_installed or "")
            advice = f"Set nvidia_driver_version to {floor} or later, and run upgrade_driver."
            if installed and installed >= floor:
                advice = f"Reboot, which loads {installed}."
            yield Problem(Status.OUTDATED, "min_driver_version", f"Driver {driver} is older than {floor}.", advice)
        if toolkit and self.toolkit and toolkit < self.toolkit:
            advice = f"Set nvidia_container_toolkit_version to {self.toolkit} or later, and run site."
            message = f"Container toolkit {toolkit} is older than {self.toolkit}."
            yield Problem(Status.OUTDATED, "min_toolkit_version", message, advice)
