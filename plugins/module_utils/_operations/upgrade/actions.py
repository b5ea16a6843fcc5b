"""The actions of the module node_upgrade."""

from __future__ import annotations

import shutil
from collections.abc import Mapping
from typing import Any

from ..._health_agent import verdict
from ..._host import locks, node_holds, record, systemd
from ..._host.errors import Refusal
from ..._host.host import Host
from ..._host.ownership import Run
from ..._host.report import Report
from ..._node import ignored_gpus
from ..._nvidia.gpu import hardware, ignore_list, kernel
from ..._nvidia.gpu.ignore_list import IgnoreList
from . import change, planning, software_set, state
from .planning import Planned
from .request import UpgradeRequest
from .state import BROKEN, WORKING, Upgrade, UpgradePlan


def _kind(host: Host) -> str:
    """From the PCI bus, so that it is the same under any driver or none."""
    seen = kernel.read(host)
    ignored = {gpu.pci_address for gpu in ignore_list.on_host(host).select(seen.gpus)}
    kept = (gpu for gpu in seen.gpus if gpu.pci_address not in ignored)
    models = {hardware.label_of(int(gpu.pci_id[5:], 16)) for gpu in kept if gpu.pci_id}
    return " and ".join(sorted(models)) + (f" with {seen.fabric}" if seen.fabric else "")


def _earlier(upgrade: Upgrade | None) -> UpgradePlan | None:
    return upgrade.intent if upgrade and upgrade.phase in (BROKEN, WORKING) else None


def _plan(host: Host, request: UpgradeRequest, ignoring: IgnoreList, report: Report) -> None:
    upgrade = state.load(host)
    if upgrade and upgrade.phase == WORKING and (intent := upgrade.intent):
        # Half way, the host's packages and faults say nothing. nvidia-smi would also load the module again.
        request.validation(host)
        versions = upgrade.driver_from, upgrade.driver_to, intent.old.toolkit, intent.new.toolkit
        planned = Planned(
            *versions,
            intent,
            [f"finish the upgrade to {intent.new.title}, from `{upgrade.step}`"],
            kernel_module_from=intent.old.driver.kernel_module,
            kernel_module_to=intent.new.driver.kernel_module,
        )
    elif work := node_holds.site_work(host):
        raise Refusal(f"It is being changed by {node_holds.find(host) or 'an earlier run'}: {work}. Let that end.")
    else:
        ignored_gpus.require_in_force(host, ignoring)
        with planning.planning(host, request, _earlier(upgrade)) as (planned, _):
            pass
    broken = bool(upgrade and upgrade.phase == BROKEN)
    report.warnings += planned.warnings
    report.values.update(
        work=bool(planned.intent),
        kind=_kind(host),
        driver_from=planned.driver_from,
        driver_to=planned.driver_to,
        kernel_module_from=planned.kernel_module_from,
        kernel_module_to=planned.kernel_module_to,
        toolkit_from=planned.toolkit_from,
        toolkit_to=planned.toolkit_to,
        changes=planned.changes,
        faults=planned.intent.before.faults if planned.intent and not broken else verdict.errors(host),
    )


def _download(host: Host, request: UpgradeRequest, report: Report) -> None:
    upgrade = state.load(host)
    # A change that has begun fetches for itself.
    if not (upgrade and upgrade.phase == WORKING):
        _, report.changed = planning.download(host, request, _earlier(upgrade))


def _phase(host: Host, upgrade: Upgrade | None, alive: bool) -> str:
    if not upgrade or upgrade.phase != WORKING:
        return WORKING if alive else upgrade.phase if upgrade else "none"
    if systemd.shutting_down(host) or (
        alive and upgrade.step == state.REBOOT and upgrade.rebooted_from == state.boot_id(host)
    ):
        return "rebooting"
    return WORKING if alive else "interrupted"


def _status(host: Host) -> dict[str, str]:
    with locks.holding(host, locks.UPGRADE, shared=True) as had:
        upgrade = state.load(host)
    values = {key: getattr(upgrade, key, "") for key in ("step", "message", "run", "driver_from", "driver_to")}
    intent = upgrade.intent if upgrade else None
    values["kernel_module_from"] = intent.old.driver.kernel_module if intent else ""
    values["kernel_module_to"] = intent.new.driver.kernel_module if intent else ""
    if upgrade and upgrade.phase == WORKING and upgrade.failure:
        values["message"] = f"{upgrade.failure} Going back. {upgrade.message}".strip()
    return {"phase": _phase(host, upgrade, alive=not had), **values}


def _close(host: Host) -> bool:
    # Shared, so that `status` does not take it for a change. It keeps one from starting all the same.
    with locks.holding(host, locks.UPGRADE, shared=True) as had:
        upgrade = state.load(host)
        if not had or (upgrade and upgrade.phase == WORKING) or not (upgrade or host.exists(software_set.STORE)):
            return False
        record.update(host, upgrade=None)
        shutil.rmtree(host.path(software_set.STORE), ignore_errors=True)
        return True


def act(host: Host, params: Mapping[str, Any], report: Report) -> None:
    if not host.is_root:
        raise Refusal("An upgrade needs root. Set `become: true` on the play.")
    action = params["action"]
    if action == "plan":
        _plan(host, UpgradeRequest.of(params), ignore_list.stated(host, params.get("ignored_gpus")), report)
        return
    if not report.check_mode:
        if action == "download":
            _download(host, UpgradeRequest.of(params), report)
        elif action == "change":
            report.changed = change.change(host, UpgradeRequest.of(params), Run.of(params["owner"]))
        elif action == "close":
            report.changed = _close(host)
    report.values.update(_status(host))
