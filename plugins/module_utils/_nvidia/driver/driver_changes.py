"""The plan for a driver. `site` and an upgrade each bring the driver up in their own way."""

from __future__ import annotations

from dataclasses import dataclass

from ..._host.plan import Plan
from .choice import Driver
from .driver_load import Goal


@dataclass
class DriverPlan(Plan):
    # None if the driver is removed.
    goal: Goal | None = None
    # The loaded driver that is given up.
    replaces: Driver | None = None
    resets: bool = False
    loads: bool = False
    sets_up_uvm: bool = False
    may_reboot: bool = False
    fabric_manager_ran: bool = False

    def add_load(self, text: str, disturbs: bool = False) -> None:
        self.add(text, disturbs=disturbs)
        self.loads = True
