"""Registers this host with its controller, and ends when the controller shows it valid with the right GPUs."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

from .._host import files, record, systemd
from .._host.commands import wait_for
from .._host.errors import FleetError
from . import client, drains, hold, registration, step
from .gres import Card
from .host import Host
from .nodes import Node
from .options import PASSING_REASON
from .registration import Description, Wish
from .step import Action, Step

REGISTRATION_SECONDS = 120


@dataclass(frozen=True)
class Joined:
    changed: bool
    node: Node
    warnings: list[str]


def _write(host: Host, wanted: Description, chosen: Step, edits: files.Edits) -> None:
    # A deleted node comes back without its drain, and would take a job at once.
    options = wanted.options.drained() if record.load().reason_to_restore else wanted.options
    if chosen.write_options:
        edits.write(host.options_file, host.with_options(options).encode())
    if chosen.write_gres:
        edits.write(host.gres_file, wanted.gres_conf.encode())


def _await_registration(name: str, wanted: Description | None, former: Node | None) -> None:
    def obstacle() -> str | None:
        if not systemd.service("slurmd").active:
            raise FleetError(f"slurmd has stopped. Its last words:\n{systemd.last_words('slurmd')}")
        node = client.node(name)
        if not node or (former and node.slurmd_started == former.slurmd_started):
            return "has not heard from it (is there room in MaxNodeCount?)"
        if node.invalid:
            raise FleetError(f"The controller finds {name}'s registration invalid: {node.summary}.")
        differences = wanted.differences(node) if wanted else []
        return f"shows other resources ({'; '.join(differences)})" if differences else None

    if left := wait_for(obstacle, REGISTRATION_SECONDS, 0.5):
        raise FleetError(
            f"{REGISTRATION_SECONDS} s after slurmd started, the controller {left}.\n{systemd.last_words('slurmd')}"
        )


def _forget(node: Node) -> None:
    reason = node.reason or "no reason given"
    # A node that someone had set DOWN stays out of service, under their reason.
    record.update(reason_to_restore=reason.partition(drains.WAS_DOWN)[2] or reason)
    systemd.control("stop", "slurmd")
    try:
        client.delete(node.name)
    except FleetError:
        systemd.control("start", "slurmd")
        record.update(reason_to_restore=None)
        raise


def _restore_drain(host: Host, wanted: Description) -> None:
    reason, node = record.load().reason_to_restore, client.node(host.name)
    if reason and node:
        # 22.05 registers the state and drops the reason.
        if node.has_drain and node.reason in (None, PASSING_REASON):
            client.update([node.name], "DRAIN", reason)
        if not wanted.differences(node):
            files.replace(host.options_file, host.with_options(wanted.options).encode())
        record.update(reason_to_restore=None)


def _carry_out(host: Host, wanted: Description, chosen: Step, node: Node | None) -> bool:
    if node and chosen.action is Action.REGISTER_ANEW:
        _forget(node)
        node = None
    if chosen.action not in (Action.NOTHING, Action.RELOAD):
        record.update(stale_services=("slurmd",))
    edits = files.Edits()
    _write(host, wanted, chosen, edits)
    if chosen.action is Action.RELOAD:
        systemd.control("reload", "slurmd")
    elif chosen.action is not Action.NOTHING:
        try:
            systemd.control("start" if chosen.action is Action.START else "restart", "slurmd")
            _await_registration(host.name, None if chosen.postponed else wanted, node)
        except FleetError:
            # A node that was valid gets its old files back. A new one keeps them, to be looked at.
            if node and not node.invalid and chosen.action is Action.RESTART:
                edits.undo()
                systemd.control("restart", "slurmd")
            raise
    record.update(stale_services=())
    return edits.changed or chosen.action is not Action.NOTHING


def join(host: Host, cards: Sequence[Card], wish: Wish) -> Joined:
    machine, node, unfinished = host.machine(cards), client.node(host.name), record.load()
    if node and not node.dynamic:
        raise FleetError(f"{node.name} is a static node of slurm.conf, and this role registers dynamic ones.")
    wanted = registration.describe(machine, wish, node)
    stale = "slurmd" in unfinished.stale_services
    chosen = step.decide(machine, wanted, node, host.slurmd.active, stale)
    if node and chosen.action in (Action.RESTART, Action.REGISTER_ANEW):
        node = hold.take(node, "registering again")
        chosen = step.decide(machine, wanted, node, host.slurmd.active, stale)
    changed = _carry_out(host, wanted, chosen, node)
    _restore_drain(host, wanted)
    changed |= systemd.keep_running("slurmd") or unfinished != record.Record()
    hold.release()
    drains.wait_until_responding([host.name], REGISTRATION_SECONDS)
    joined = drains.known([host.name])[0]
    return Joined(changed, joined, [*filter(None, [chosen.postponed]), *step.remarks(joined)])
