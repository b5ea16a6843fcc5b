"""One look at a host for the audit. A part that cannot be read leaves the rest of the row standing."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

from .._health_agent import config, install, verdict
from .._health_agent.state import State
from .._host import snapshot, system
from .._host.errors import FleetError
from .._node import planner
from .._nvidia.gpu import ignore_list
from .._nvidia.gpu.facts import Facts
from .._nvidia.health import observation, rules
from .._nvidia.health.settings import Settings
from . import problems, scheduler, software
from .minimums import Minimums
from .row import Row

GPU_FIELDS = ("name", "uuid", "pci_address", "pci_id", "memory_mib")


def _plan(requests: Mapping[str, Any], found: Facts) -> planner.NodePlan:
    if not any(requests[role] for role in planner.ROLES):
        return planner.NodePlan()
    try:
        return planner.make(planner.Requests.of(requests), found)
    except FleetError as error:
        return planner.NodePlan(refusals=[str(error)])
    except Exception as error:  # noqa: BLE001 - a plan that trips over a broken host must not hide its health
        return planner.NodePlan(refusals=[f"Its plan failed with {error!r}."])


def _described(found: Facts, root: Path) -> Row:
    readers: dict[str, Callable[[], dict[str, Any]]] = {
        "The packages": lambda: software.packages(root, found),
        "Docker's default runtime": software.default_runtime,
        "The scheduler's state": scheduler.read,
    }
    fields, unchecked = {}, []
    for subject, reader in readers.items():
        try:
            fields.update(reader())
        except (FleetError, OSError, ValueError) as error:
            unchecked.append(f"{subject} could not be read: {error}")
    module = found.kernel.loaded or next(reversed(found.kernel.on_disk), None)
    return Row(
        unchecked=unchecked,
        gpus=[{key: asdict(device)[key] for key in GPU_FIELDS} for device in found.own_devices],
        driver=found.loaded,
        driver_installed=found.installed,
        kernel_module=module.kernel_module if module else None,
        cuda=found.report.cuda_version if found.report else None,
        system=system.release().get("PRETTY_NAME"),
        kernel=found.kernel.release,
        pending_reboot=software.pending_reboot(root, found),
        **fields,
    )


def settings_for(params: Mapping[str, Any]) -> Settings:
    """The role gpu_health's, from the inventory or else from the host, with the audit's own on top."""
    role = install.HealthRequest.of(params["gpu_health"]).config if params["gpu_health"] else config.usable()
    below = role.checks if role else {}
    above = {name: value for name, value in (params["health"] or {}).items() if value is not None}
    return Settings.of({**below, **above, "severities": {**below.get("severities", {}), **above.get("severities", {})}})


def _remembered() -> tuple[State, list[str]]:
    try:
        return verdict.known_state(), []
    except FleetError as error:
        return State(), [f"Earlier repairs are unknown: {error}"]


def look(requests: Mapping[str, Any], settings: Settings, minimums: Minimums, root: Path = Path("/")) -> Row:
    # With no role to compare it with, a host is judged by its own copy of the list.
    listed = requests.get("ignored_gpus")
    by_inventory = listed or any(requests[role] for role in planner.ROLES)
    ignoring = ignore_list.stated(listed if by_inventory else None, root)
    seen = observation.read(replace(settings, ignoring=ignoring), root=root)
    known, gaps = _remembered()
    health = rules.judge(seen, known.for_reports(settings))
    with snapshot.taken():
        row, plan = _described(seen.facts, root), _plan(requests, seen.facts)
    found = [
        *problems.of_health(health),
        *minimums.problems(row),
        *problems.of_state(row),
        *problems.of_self_drain(row, known.drained_for),
        *problems.of_plan(plan, row),
    ]
    return replace(row, problems=found, healthy=health.healthy, unchecked=[*health.unchecked, *gaps, *row.unchecked])
