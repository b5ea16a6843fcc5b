"""For sites that write their own config: says what is wrong or missing, and writes nothing."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace

from ..._host.errors import FleetError
from .. import conf
from ..client import jobs, slurm_cli
from ..client.nodes import Node
from ..controller.controller_info import Controller
from ..gres import Card
from . import readiness, registration, requirements, slurmd_action
from .copies import Renewal
from .registration import Machine, RegistrationRequest
from .slurmd_setup import SlurmdSetup


def of_lines(machine: Machine, wish: RegistrationRequest, node: Node | None, gres_file: str) -> Iterator[str]:
    wanted = registration.describe(machine, wish, node)
    if node is None or wanted.differences(node):
        yield registration.correction(machine, wanted, node)
    yield from registration.partition_objections(machine, wish, wanted)
    if not registration.covers(machine.whole_gres, machine, wanted):
        yield registration.gres_correction(machine, wanted, gres_file)
    if node and node.invalid:
        yield f"The controller finds the registration invalid: {node.summary}."


def findings(
    here: SlurmdSetup, cards: Sequence[Card], wish: RegistrationRequest, controller: Controller | None
) -> tuple[list[str], list[str]]:
    """What is wrong, and what is only worth a warning."""
    wrong, warnings = _of_node(here, cards, wish, controller)
    if not controller:
        return wrong, warnings
    found = readiness.find(here, controller, here.options.dynamic, Renewal())
    faults, remarks = found.for_node(readiness.is_member(here, controller))
    return [*wrong, *faults], [*warnings, *remarks]


def _of_node(
    here: SlurmdSetup, cards: Sequence[Card], wish: RegistrationRequest, controller: Controller | None
) -> tuple[list[str], list[str]]:
    wrong, node, asked = [], None, False
    if not here.slurmd.active:
        wrong.append(f"slurmd is not {'running' if here.host.which('slurmd') else 'installed'}.")
    if here.host.which("scontrol") and here.host.exists(here.config_in_use):
        try:
            node, asked = slurm_cli.node(here.host, here.name), True
        except FleetError as error:
            wrong.append(f"This node cannot talk to its controller. {error}")
    if controller:
        mode = replace(wish, registration="dynamic" if here.options.dynamic else "verify")
        if lines := requirements.missing_lines(controller, here.name, mode, here.configless):
            wrong.append(f"The controller's slurm.conf lacks:{conf.indented(lines)}")
    listed = controller and controller.knows(here.name)
    if not asked and (listed or not controller):
        return [*wrong, "The node's line can be compared once Slurm's commands work here."], []
    if asked and not node and here.name in jobs.remembered_nodes(here.host):
        return [*wrong, jobs.STILL_REMEMBERED], []
    machine = here.machine(cards, wish)
    if controller:
        machine = replace(machine, config=replace(machine.config, partitions=controller.rules))
    wrong += of_lines(machine, wish, node, "The controller's gres.conf" if here.configless else here.gres_file)
    return wrong, slurmd_action.remarks(node) if node else []
