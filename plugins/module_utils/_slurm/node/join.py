"""Registers this host with its controller, and ends when the controller shows it valid with the right GPUs."""

from __future__ import annotations

import base64
import contextlib
import socket
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from ..._host import files, record, systemd
from ..._host.commands import wait_for
from ..._host.errors import FleetError, Refusal
from ..._host.host import Host
from .. import conf, gres
from ..client import drains, slurm_cli
from ..client.nodes import Node
from ..controller import own_files
from ..controller.controller_info import Controller, address
from ..controller.own_files import Definition
from ..gres import Card
from . import copies, drop_in, readiness, registration, requirements, shared_config, site_drain, slurmd_action
from .copies import Renewal
from .options import PASSING_REASON
from .registration import Description, Machine, RegistrationRequest
from .slurmd_action import Action, Step
from .slurmd_setup import SlurmdSetup

REGISTRATION_SECONDS = 120
BURN_IN = "burn-in"


@dataclass(frozen=True)
class Joined:
    changed: bool
    node: Node | None
    warnings: list[str] = field(default_factory=list)
    # What the controller must take before the node can go on.
    definition: Definition | None = None


@dataclass(frozen=True)
class Visit:
    """A static node that needs a change on the controller is visited twice: before that change and after it."""

    shared: Mapping[str, Any]
    second: bool = False
    # Why the controller did not make it.
    refusal: str = ""
    controller: Controller | None = None

    def renewal(self, here: SlurmdSetup) -> Renewal:
        """Of the files that were fetched."""
        found = copies.renewal(here, self.controller if self.shared else None)
        return replace(found, written=[name for name in found.written if name in self._copies])

    @property
    def _copies(self) -> Mapping[str, str]:
        return {**self.shared.get("files", {}), **self.shared.get("plugstack_files", {})}

    def renew(self, here: SlurmdSetup, edits: files.Edits) -> None:
        renewal = self.renewal(here)
        contents = {name: base64.b64decode(self._copies[name]) for name in renewal.written}
        copies.remember(here, contents)
        for name, data in contents.items():
            edits.write(here.config_path(name), data, shared_config.mode_of(name))
        for name in renewal.removed:
            edits.remove(here.config_path(name))

    @property
    def reader(self) -> conf.Reader | None:
        encoded = {**self.shared.get("files", {}), **self.shared.get("gres_files", {})}
        texts = {name: conf.decode(base64.b64decode(data)) for name, data in encoded.items()}
        return (lambda name: texts.get(name, "")) if texts else None


def _write(here: SlurmdSetup, wanted: Description, chosen: Step, edits: files.Edits) -> None:
    # A deleted node comes back without its drain, and would take a job at once.
    options = wanted.options.drained() if record.load(here.host).reason_to_restore else wanted.options
    if chosen.write_options:
        edits.write(here.options_file, conf.encode(here.with_options(options)))
    if chosen.write_gres and not here.configless:
        if wanted.gres_conf != conf.read(here.host, here.gres_file):
            here.check_gres_is_own()
        edits.write(here.gres_file, conf.encode(wanted.gres_conf))


def _await_registration(host: Host, name: str, wanted: Description | None, former: Node | None) -> None:
    def obstacle() -> str | None:
        if not systemd.service(host, "slurmd").active:
            raise FleetError(f"slurmd has stopped. Its last words:\n{systemd.recent_log(host, 'slurmd')}")
        node = slurm_cli.node(host, name)
        if not node or (former and node.slurmd_started == former.slurmd_started):
            return "has not heard from it (is there room in MaxNodeCount?)"
        if node.invalid:
            raise FleetError(f"The controller finds {name}'s registration invalid: {node.summary}.")
        differences = wanted.differences(node) if wanted else []
        return f"shows other resources ({'; '.join(differences)})" if differences else None

    if left := wait_for(obstacle, REGISTRATION_SECONDS, 0.5):
        log = systemd.recent_log(host, "slurmd")
        raise FleetError(f"{REGISTRATION_SECONDS} s after slurmd started, the controller {left}.\n{log}")


def _forget(host: Host, node: Node) -> None:
    reason = node.reason or "no reason given"
    # A node that someone had set DOWN stays out of service, under their reason.
    record.update(host, reason_to_restore=reason.partition(drains.WAS_DOWN)[2] or reason)
    systemd.control(host, "stop", "slurmd")
    try:
        slurm_cli.delete(host, node.name)
    except FleetError:
        systemd.control(host, "start", "slurmd")
        record.update(host, reason_to_restore=None)
        raise


def _restore_drain(here: SlurmdSetup, wanted: Description) -> None:
    reason, node = record.load(here.host).reason_to_restore, slurm_cli.node(here.host, here.name)
    if reason and node:
        # 22.05 registers the state and drops the reason.
        if node.has_drain and node.reason in (None, PASSING_REASON):
            slurm_cli.update(here.host, [node.name], "DRAIN", reason)
        if not wanted.differences(node):
            here.host.replace(here.options_file, conf.encode(here.with_options(wanted.options)))
        record.update(here.host, reason_to_restore=None)


def _carry_out(here: SlurmdSetup, visit: Visit, wanted: Description, chosen: Step, node: Node | None) -> bool:
    if node and chosen.action is Action.REGISTER_ANEW:
        _forget(here.host, node)
        node = None
    if chosen.action not in (Action.NOTHING, Action.RELOAD):
        record.update(here.host, stale_services=("slurmd",))
    edits = here.host.edits()
    _write(here, wanted, chosen, edits)
    if chosen.renew_files:
        visit.renew(here, edits)
    if chosen.action is Action.RELOAD:
        systemd.control(here.host, "reload", "slurmd")
    elif chosen.action is not Action.NOTHING:
        if not here.keeps_config:
            systemd.reload_for(here.host, "slurmd")
        try:
            systemd.control(here.host, "start" if chosen.action is Action.START else "restart", "slurmd")
            _await_registration(here.host, here.name, None if chosen.postponed else wanted, node)
        except FleetError:
            # A node that was valid gets its old files back. A new one keeps them, to be looked at.
            if node and not node.invalid and chosen.action is Action.RESTART:
                edits.undo()
                systemd.control(here.host, "restart", "slurmd")
            raise
    record.update(here.host, stale_services=())
    return edits.changed or chosen.action is not Action.NOTHING


def _is_new(here: SlurmdSetup, node: Node | None) -> bool:
    """A static node is known before it first starts. slurmd's spool tells that from one that is only switched off."""
    if node is None:
        return True
    if node.dynamic or here.slurmd.active or node.slurmd_started not in (None, "None"):
        return False
    return not here.has_run(slurm_cli.config(here.host))


def _check_newcomer(here: SlurmdSetup, wish: RegistrationRequest, visit: Visit) -> None:
    """The plan could not look at a Slurm that was yet to be installed, nor at the health check's hooks."""
    faults = requirements.script_problems(here.host, requirements.job_scripts(slurm_cli.config(here.host)))
    if visit.controller and not visit.second and not readiness.is_member(here, visit.controller):
        faults += readiness.find(here, visit.controller, wish.registration == "dynamic", visit.renewal(here)).faults
    if faults:
        raise Refusal("\n".join(dict.fromkeys(faults)))


def _keep_for_burn_in(host: Host, node: Node | None) -> None:
    if node is None and not record.load(host).reason_to_restore:
        record.update(host, reason_to_restore=drains.BY_USER + BURN_IN)
    elif node and not drains.owns(node, drains.BY_USER) and (update := drains.to_drain(node, drains.BY_USER, BURN_IN)):
        site_drain.check_allowed(host)
        drains.apply(host, {node.name: update})


def _own_address(host: Host) -> str:
    """The one that leads to the controller. Connecting a datagram socket sends nothing."""
    with contextlib.suppress(OSError):
        family, kind, _, _, controller = socket.getaddrinfo(*address(slurm_cli.config(host)), type=socket.SOCK_DGRAM)[0]
        with socket.socket(family, kind) as probe:
            probe.connect(controller)
            return str(probe.getsockname()[0])
    return ""


def _definition(
    host: Host, machine: Machine, wish: RegistrationRequest, wanted: Description, node: Node | None, lines: bool
) -> Definition:
    new = [name for name in wish.partitions or () if name not in machine.config.partitions]
    if not lines:
        return Definition(machine.name, partitions=new)
    line = None if registration.is_sites(machine, wish, node) else wanted.line
    hostname = machine.layout.get("NodeHostname", machine.name)
    return Definition(machine.name, line, wanted.gres_lines, new, hostname, _own_address(host))


def _give_up(here: SlurmdSetup, node: Node | None, refusal: str) -> FleetError:
    """The node goes back to work as it was."""
    if node and not here.slurmd.active and not _is_new(here, node):
        systemd.control(here.host, "start", "slurmd")
        _await_registration(here.host, here.name, None, node)
    site_drain.release(here.host)
    return FleetError(refusal or f"The controller's config still lacks the lines of {here.name}.")


def _awaits_slurmd(here: SlurmdSetup, visit: Visit, wanted: Description) -> bool:
    """24.11 may go on showing a node's former GRES until slurmd registers, though it has the new line."""
    read = visit.reader
    if not read or visit.refusal or here.slurmd.active:
        return False
    return any(
        line.startswith(wanted.line) for line in own_files.lines_by_node(read(own_files.NODES)).get(here.name, ())
    )


def _is_stale(here: SlurmdSetup, machine: Machine) -> bool:
    if "slurmd" in record.load(here.host).stale_services:
        return True
    if not (here.configless and here.slurmd.active and here.options.configless):
        return False
    cached = conf.flatten("gres.conf", here.read_config)
    return any(read(cached, here.name) != read(machine.gres_conf, here.name) for read in (gres.listed, gres.shards))


def join(here: SlurmdSetup, cards: Sequence[Card], wish: RegistrationRequest, visit: Visit) -> Joined:
    machine, node, unfinished = (
        here.machine(cards, wish, visit.reader),
        slurm_cli.node(here.host, here.name),
        record.load(here.host),
    )
    outdated, static = visit.renewal(here).names, wish.registration == "static"
    try:
        wanted = registration.settle(machine, wish, node)
    except Refusal as error:
        if visit.second:
            raise _give_up(here, node, visit.refusal or str(error)) from error
        raise
    if node and drains.owns(node, drains.BY_ROLE):
        record.update(here.host, held_node=node.name)
    stale = _is_stale(here, machine)
    chosen = slurmd_action.decide(machine, wanted, node, here.slurmd.active, stale, outdated)
    if visit.second and chosen.action is Action.DEFINE and node and _awaits_slurmd(here, visit, wanted):
        chosen = Step(Action.START)
    if visit.second and chosen.action is Action.DEFINE:
        if here.slurmd.active and not visit.refusal:
            return Joined(False, node, [f"{here.name} has become free for the change that waited. Run again."])
        raise _give_up(here, node, visit.refusal)
    is_new = _is_new(here, node)
    if is_new:
        _check_newcomer(here, wish, visit)
    if is_new and wish.joins_drained and (node or not static):
        _keep_for_burn_in(here.host, node)
        node = slurm_cli.node(here.host, here.name)
    if node and chosen.action in (Action.RESTART, Action.REGISTER_ANEW, Action.DEFINE):
        node = site_drain.take(here.host, node, "registering again")
        chosen = slurmd_action.decide(machine, wanted, node, here.slurmd.active, stale, outdated)
    if chosen.action is Action.DEFINE:
        # With its former GPUs it would register as invalid, and Slurm would overwrite the reason of its drain.
        systemd.control(here.host, "stop", "slurmd")
        return Joined(True, node, definition=_definition(here.host, machine, wish, wanted, node, lines=True))
    changed = here.configless and drop_in.allow_configless(here.host)
    changed |= _carry_out(here, visit, wanted, chosen, node)
    _restore_drain(here, wanted)
    changed |= systemd.keep_running(here.host, "slurmd") or unfinished != record.Record()
    changed |= site_drain.release(here.host) is not None
    drains.wait_until_responding(here.host, [here.name], REGISTRATION_SECONDS)
    joined, rest = (
        drains.known(here.host, [here.name])[0],
        _definition(here.host, machine, wish, wanted, node, lines=False),
    )
    if static and not chosen.postponed and not visit.second and (rest.partitions or visit.shared.get("unfinished")):
        return Joined(changed, joined, definition=rest)
    if visit.refusal:
        raise FleetError(visit.refusal)
    return Joined(changed, joined, [*filter(None, [chosen.postponed]), *slurmd_action.remarks(joined)])
