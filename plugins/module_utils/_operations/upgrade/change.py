"""Takes an upgrade from wherever its record stands to an end: forward, and after a failure back."""

from __future__ import annotations

from ..._host import locks, node_holds, orphans, systemd
from ..._host.errors import FleetError
from ..._host.host import Host
from ..._host.ownership import Run
from . import gpu_users, planning, state, steps
from .gpu_users import Occupied
from .request import UpgradeRequest
from .state import BLOCKED, BROKEN, BUSY, PLAN, ROLLED_BACK, UPGRADED, WORKING, Upgrade, UpgradePlan
from .steps import Steps

# Enough to outlast a look by `status`, and a health check.
ALIVE_SECONDS, DRIVER_SECONDS = 1, 600
BOOT_SECONDS = 300
# In one direction. A driver that crashes the host would otherwise be tried for ever.
MOST_BOOTS = 3


def _said(error: Exception) -> str:
    return str(error) if isinstance(error, FleetError) else f"{type(error).__name__}: {error}"


def _take_up(host: Host, request: UpgradeRequest) -> Upgrade | None:
    """None if the record is an end that stands."""
    found = state.load(host)
    if not found or found.phase == BUSY:
        return Upgrade(request.run)
    if found.phase == BROKEN and found.run != request.run:
        found.phase, found.step, found.boots = WORKING, PLAN, []
    if found.phase != WORKING:
        return None
    found.run, found.message = request.run, ""
    return found


def _stand_back(host: Host, upgrade: Upgrade, phase: str, cause: str) -> None:
    """Ends an attempt that has disturbed nothing, and so has mended nothing."""
    if upgrade.intent:
        upgrade.end(host, BROKEN, f"{upgrade.failure} It could not be tried again: {cause}")
    else:
        upgrade.end(host, phase, cause)


def _prepare(host: Host, upgrade: Upgrade, request: UpgradeRequest) -> None:
    try:
        gpu_users.require_no_work(host)
        planned, _ = planning.download(host, request, upgrade.intent)
        upgrade.driver_from, upgrade.driver_to = planned.driver_from, planned.driver_to
        if not (intent := planned.intent):
            upgrade.end(host, UPGRADED, "The host was there already.")
            return
        gpu_users.require_no_work(host, any_container=bool(intent.reboot_cause) or steps.stops_docker(host, intent))
        if intent.reloads and (held := gpu_users.holders(host, but=steps.KNOWN_CLIENTS)):
            raise FleetError(f"The driver cannot be unloaded: {held}. Stop that, and run again.")
    except Exception as error:  # noqa: BLE001 (nobody reads the result, so the record must say it)
        _stand_back(host, upgrade, BUSY if isinstance(error, Occupied) else BLOCKED, _said(error))
        return
    upgrade.intent, upgrade.failure = intent, None
    upgrade.step = next(iter(Steps(host, upgrade, intent, request).in_order()))


def _walk(host: Host, walk: Steps) -> None:
    upgrade, in_order = walk.upgrade, walk.in_order()
    upgrade.boots = list(dict.fromkeys([*upgrade.boots, state.boot_id(host)]))
    if len(upgrade.boots) > MOST_BOOTS:
        raise FleetError(f"The host has restarted {MOST_BOOTS} times on its way to driver {walk.side.driver}.")
    names = list(in_order)
    # A reboot since then may have undone all that follows the load.
    start = min(names.index(name) for name in (upgrade.step, steps.LOAD) if name in names)
    for name in names[start:]:
        upgrade.step = name
        upgrade.save(host)
        in_order[name]()


def _carry_out(host: Host, upgrade: Upgrade, intent: UpgradePlan, request: UpgradeRequest) -> None:
    walk = Steps(host, upgrade, intent, request)
    while upgrade.phase == WORKING:
        try:
            _walk(host, walk)
        except Occupied as work:
            upgrade.end(host, WORKING, str(work))
            return
        except Exception as error:  # noqa: BLE001 (whatever went wrong, the host must not be left half way)
            if systemd.shutting_down(host):
                return
            if upgrade.failure:
                upgrade.end(
                    host, BROKEN, f"{upgrade.failure} Going back failed too, at `{upgrade.step}`: {_said(error)}"
                )
                return
            upgrade.failure = f"The upgrade to {intent.new.title} failed at `{upgrade.step}`: {_said(error)}"
            only_stopped = intent.reloads and not upgrade.touched
            upgrade.step, upgrade.boots = steps.LOAD if only_stopped else next(iter(walk.in_order())), []
        else:
            phase = UPGRADED if not upgrade.failure else ROLLED_BACK if upgrade.touched else BLOCKED
            upgrade.end(host, phase, f"{upgrade.failure or ''} The host works with {walk.side.title}.".strip())


def change(host: Host, request: UpgradeRequest, owner: Run) -> bool:
    """Whether this call did anything."""
    with locks.holding(host, locks.UPGRADE, ALIVE_SECONDS) as alone:
        if not alone or systemd.shutting_down(host) or not (upgrade := _take_up(host, request)):
            return False
        # Under the lock, which from here on keeps other runs from taking the host over.
        node_holds.renew(host, owner)
        upgrade.save(host)
        with (
            locks.holding(host, locks.DRIVER, DRIVER_SECONDS) as had,
            orphans.awaited(host, locks.FOLDER / "upgrade.command"),
        ):
            if not had:
                cause = f"A health check has held the driver for {DRIVER_SECONDS} seconds."
                if upgrade.step == PLAN:
                    _stand_back(host, upgrade, BUSY, cause)
                else:
                    upgrade.end(host, WORKING, cause)
                return True
            # The units of a boot load modules and set up GPUs too.
            host.run("systemctl", "is-system-running", "--wait", timeout=BOOT_SECONDS)
            if upgrade.step == PLAN:
                _prepare(host, upgrade, request)
            if upgrade.phase == WORKING and upgrade.intent:
                _carry_out(host, upgrade, upgrade.intent, request)
        return True
