"""The upgrade of the driver and the container toolkit."""

from __future__ import annotations

from collections.abc import Collection, Mapping
from typing import Any

from ...module_utils._schedulers.model import UPGRADE
from ..role_options import RoleOptions
from ..rollout.operation import Operation, PlanSummary

VERSIONS = ("nvidia_driver_version", "nvidia_driver_cuda_version", "nvidia_container_toolkit_version")


class DriverUpgrade(Operation):
    name, done, role = UPGRADE, "upgraded", "driver_upgrade"
    other_roles = ("nvidia_driver", "nvidia_container_toolkit")

    def node_options(self, options: RoleOptions) -> dict[str, Any]:
        return {
            **{role: options.of(role) for role in self.other_roles},
            **options.of(self.role, only=("validate_command", "validate_timeout", "allow_image")),
            "ignored_gpus": options.values(["gpufleet_ignored_gpus"]).get("gpufleet_ignored_gpus") or [],
        }

    def summarize(self, plan: Mapping[str, Any]) -> PlanSummary:
        # One kernel module shows nothing about the other.
        driver = f"{plan['driver_to']} {plan['kernel_module_to']}".strip()
        change = self.recorded_change(plan) or "; ".join(plan["changes"])
        return PlanSummary(
            plan["cards"], f"{plan['cards']} (driver {driver})", change, "reboot" if plan["reboot"] else ""
        )

    def recorded_change(self, status: Mapping[str, Any]) -> str:
        changes = []
        for part in ("driver", "kernel_module", "toolkit"):
            old, new = status.get(f"{part}_from"), status.get(f"{part}_to")
            if new and old != new:
                changes.append(f"{part.replace('_', ' ')} {old or 'none'} -> {new}")
        return ", ".join(changes)

    def warnings(self, extra_variables: Collection[str]) -> list[str]:
        if not (given := [name for name in VERSIONS if name in extra_variables]):
            return []
        return [
            f"{' and '.join(given)} came from the command line or a survey. Put the same in the inventory: "
            "while that says otherwise, `site` and `audit_fleet` ask for the former version."
        ]
