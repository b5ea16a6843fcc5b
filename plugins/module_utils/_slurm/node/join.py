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
from .copies import Outdated
from .options import TEMPORARY_REASON
from .registration import Description, Machine, Mode, RegistrationRequest
from .slurmd_action import Action, Decision
from .slurmd_setup import SlurmdSetup

REGISTRATION_SECONDS = 120
BURN_IN = "burn-in"


@dataclass(frozen=True)
class JoinResult:
    changed: bool
    warnings: list[str] = field(default_factory=list)
    # What the controller must take before the node can go on.
    definition: Definition | None = None


@dataclass(frozen=True)
class JoinPass:
    """A static node that needs a change on the controller joins in two passes: before that change and after it."""

    shared: Mapping[str, Any]
    is_second: bool = False
    # Why the controller did not make the change.
    refusal: str = ""
    controller: Controller | None = None

    def outdated(self, setup: SlurmdSetup) -> Outdated:
        """Counts only the files that were fetched."""
        found = copies.find_outdated(setup, self.controller if self.shared else None)
        return replace(found, written=[name for name in found.written if name in self._copies])

    @property
    def _copies(self) -> Mapping[str, str]:
        return {**self.shared.get("files", {}), **self.shared.get("plugstack_files", {})}

    def write_copies(self, setup: SlurmdSetup, edits: files.Edits) -> None:
        outdated = self.outdated(setup)
        contents = {name: base64.b64decode(self._copies[name]) for name in outdated.written}
        copies.record_copies(setup, contents)
        for name, data in contents.items():
            edits.write(setup.config_path(name), data, shared_config.mode_of(name))
        for name in outdated.removed:
            edits.remove(setup.config_path(name))

    @property
    def reader(self) -> conf.Reader | None:
        encoded = {**self.shared.get("files", {}), **self.shared.get("gres_files", {})}
        texts = {name: conf.decode(base64.b64decode(data)) for name, data in encoded.items()}
        return (lambda name: texts.get(name, "")) if texts else None


def _write(setup: SlurmdSetup, wanted: Description, decision: Decision, edits: files.Edits) -> None:
    # A deleted node comes back without its drain, and would take a job at once.
    options = wanted.options.drained() if record.load(setup.host).reason_to_restore else wanted.options
    if decision.write_options:
        edits.write(setup.options_file, conf.encode(setup.with_options(options)))
    if decision.write_gres and not setup.configless:
        if wanted.gres_conf != conf.read(setup.host, setup.gres_file):
            setup.check_gres_is_own()
        edits.write(setup.gres_file, conf.encode(wanted.gres_conf))


def _await_registration(host: Host, name: str, wanted: Description | None, former: Node | None) -> None:
    def obstacle() -> str | None:
        if not systemd.service(host, "slurmd").active:
            raise FleetError(f"slurmd has stopped. Its log ends with:\n{systemd.recent_log(host, 'slurmd')}")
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


def _delete_node(host: Host, node: Node) -> None:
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


def _restore_drain(setup: SlurmdSetup, wanted: Description) -> None:
    reason, node = record.load(setup.host).reason_to_restore, slurm_cli.node(setup.host, setup.name)
    if reason and node:
        # 22.05 registers the state and drops the reason.
        if node.has_drain and node.reason in (None, TEMPORARY_REASON):
            slurm_cli.update(setup.host, [node.name], "DRAIN", reason)
        if not wanted.differences(node):
            setup.host.replace(setup.options_file, conf.encode(setup.with_options(wanted.options)))
        record.update(setup.host, reason_to_restore=None)


def _apply(setup: SlurmdSetup, join_pass: JoinPass, wanted: Description, decision: Decision, node: Node | None) -> bool:
    host, edits = setup.host, setup.host.edits()
    if node and decision.action is Action.REGISTER_ANEW:
        _delete_node(host, node)
        node = None
    if decision.action not in (Action.NOTHING, Action.RELOAD):
        record.update(host, stale_services=("slurmd",))
    _write(setup, wanted, decision, edits)
    if decision.write_copies:
        join_pass.write_copies(setup, edits)
    if decision.action is Action.RELOAD:
        systemd.control(host, "reload", "slurmd")
    elif decision.action is not Action.NOTHING:
        if not setup.keeps_config:
            systemd.reload_for(host, "slurmd")
        try:
            systemd.control(host, "start" if decision.action is Action.START else "restart", "slurmd")
            _await_registration(host, setup.name, None if decision.postponed else wanted, node)
        except FleetError:
            # A node that was valid gets its old files back. A new one keeps them, to be looked at.
            if node and not node.invalid and decision.action is Action.RESTART:
                edits.undo()
                systemd.control(host, "restart", "slurmd")
            raise
    record.update(host, stale_services=())
    return edits.changed or decision.action is not Action.NOTHING


def _is_new(setup: SlurmdSetup, node: Node | None) -> bool:
    """A static node is known before it first starts. slurmd's spool tells that from one that is only switched off."""
    if node is None:
        return True
    if node.dynamic or setup.slurmd.active or node.slurmd_started not in (None, "None"):
        return False
    return not setup.has_run(slurm_cli.config(setup.host))


def _check_new_node(setup: SlurmdSetup, request: RegistrationRequest, join_pass: JoinPass) -> None:
    """The plan could not look at a Slurm that was yet to be installed, nor at the health check's hooks."""
    problems = requirements.script_problems(setup.host, requirements.job_scripts(slurm_cli.config(setup.host)))
    if join_pass.controller and not join_pass.is_second and not readiness.is_member(setup, join_pass.controller):
        found = readiness.find(setup, join_pass.controller, request.mode is Mode.DYNAMIC, join_pass.outdated(setup))
        problems += found.problems
    if problems:
        raise Refusal("\n".join(dict.fromkeys(problems)))


def _drain_for_burn_in(host: Host, node: Node | None) -> None:
    if node is None and not record.load(host).reason_to_restore:
        record.update(host, reason_to_restore=drains.BY_USER + BURN_IN)
    elif node and not drains.owns(node, drains.BY_USER) and (update := drains.to_drain(node, drains.BY_USER, BURN_IN)):
        site_drain.check_allowed(host)
        drains.apply(host, {node.name: update})


def _own_address(host: Host) -> str:
    """Returns the address from which this host reaches the controller. Connecting a datagram socket sends nothing."""
    with contextlib.suppress(OSError):
        name, port = address(slurm_cli.config(host))
        family, kind, *_rest, controller = socket.getaddrinfo(name, port, type=socket.SOCK_DGRAM)[0]
        with socket.socket(family, kind) as probe:
            probe.connect(controller)
            return str(probe.getsockname()[0])
    return ""


def _abort(setup: SlurmdSetup, node: Node | None, refusal: str) -> FleetError:
    """Puts the node back in service as it was, and returns the error to raise."""
    if node and not setup.slurmd.active and not _is_new(setup, node):
        systemd.control(setup.host, "start", "slurmd")
        _await_registration(setup.host, setup.name, None, node)
    site_drain.release(setup.host)
    return FleetError(refusal or f"The controller's config still lacks the lines of {setup.name}.")


def _awaits_slurmd(setup: SlurmdSetup, join_pass: JoinPass, wanted: Description) -> bool:
    """24.11 may go on showing a node's former GRES until slurmd registers, though it has the new line."""
    read = join_pass.reader
    if not read or join_pass.refusal or setup.slurmd.active:
        return False
    lines = own_files.lines_by_node(read(own_files.NODES)).get(setup.name, ())
    return any(line.startswith(wanted.line) for line in lines)


def _is_stale(setup: SlurmdSetup, machine: Machine) -> bool:
    if "slurmd" in record.load(setup.host).stale_services:
        return True
    if not (setup.configless and setup.slurmd.active and setup.options.configless):
        return False
    cached = conf.flatten("gres.conf", setup.read_config)
    return any(read(cached, setup.name) != read(machine.gres_conf, setup.name) for read in (gres.listed, gres.shards))


def join(setup: SlurmdSetup, cards: Sequence[Card], request: RegistrationRequest, join_pass: JoinPass) -> JoinResult:
    host, machine = setup.host, setup.machine(cards, request, join_pass.reader)
    node, unfinished = slurm_cli.node(host, setup.name), record.load(host)
    outdated, static = join_pass.outdated(setup).names, request.mode is Mode.STATIC
    try:
        wanted = registration.describe_or_refuse(machine, request, node)
    except Refusal as error:
        if join_pass.is_second:
            raise _abort(setup, node, join_pass.refusal or str(error)) from error
        raise
    if node and drains.owns(node, drains.BY_ROLE):
        record.update(host, held_node=node.name)
    stale = _is_stale(setup, machine)
    decision = slurmd_action.decide(machine, wanted, node, setup.slurmd.active, stale, outdated)
    if join_pass.is_second and decision.action is Action.DEFINE and node and _awaits_slurmd(setup, join_pass, wanted):
        decision = Decision(Action.START)
    if join_pass.is_second and decision.action is Action.DEFINE:
        if setup.slurmd.active and not join_pass.refusal:
            return JoinResult(False, [f"{setup.name} has become free for the change that waited. Run again."])
        raise _abort(setup, node, join_pass.refusal)
    is_new = _is_new(setup, node)
    if is_new:
        _check_new_node(setup, request, join_pass)
    if is_new and request.joins_drained and (node or not static):
        _drain_for_burn_in(host, node)
        node = slurm_cli.node(host, setup.name)
    if node and decision.action in slurmd_action.NEED_DRAIN:
        node = site_drain.take(host, node, "registering again")
        decision = slurmd_action.decide(machine, wanted, node, setup.slurmd.active, stale, outdated)
    partitions = [name for name in request.partitions or () if name not in machine.config.partitions]
    if decision.action is Action.DEFINE:
        # With its former GPUs it would register as invalid, and Slurm would overwrite the reason of its drain.
        systemd.control(host, "stop", "slurmd")
        line = None if registration.is_site_defined(machine, request, node) else wanted.line
        hostname = machine.layout.get("NodeHostname", setup.name)
        definition = Definition(setup.name, line, wanted.gres_lines, partitions, hostname, _own_address(host))
        return JoinResult(True, definition=definition)
    changed = setup.configless and drop_in.allow_configless(host)
    changed |= _apply(setup, join_pass, wanted, decision, node)
    _restore_drain(setup, wanted)
    changed |= systemd.keep_running(host, "slurmd") or unfinished != record.Record()
    changed |= site_drain.release(host) is not None
    drains.wait_until_responding(host, [setup.name], REGISTRATION_SECONDS)
    joined, needs_controller = drains.known(host, [setup.name])[0], partitions or join_pass.shared.get("unfinished")
    if static and needs_controller and not decision.postponed and not join_pass.is_second:
        return JoinResult(changed, definition=Definition(setup.name, partitions=partitions))
    if join_pass.refusal:
        raise FleetError(join_pass.refusal)
    return JoinResult(changed, list(slurmd_action.warnings_for(joined, decision.postponed)))
