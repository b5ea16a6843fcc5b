"""For sites that write their own config: says what is wrong or missing, and writes nothing."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace

from ..._host.errors import FleetError
from ..._host.plan import Topic
from .. import conf
from ..client import jobs, slurm_cli
from ..client.nodes import Node
from ..controller.controller_info import Controller
from ..gres import Card
from . import readiness, registration, requirements, slurmd_action
from .copies import Outdated
from .registration import Machine, Mode, RegistrationRequest
from .slurmd_setup import SlurmdSetup


def line_problems(machine: Machine, request: RegistrationRequest, node: Node | None, gres_file: str) -> Iterator[str]:
    wanted = registration.describe(machine, request, node)
    if node is None or wanted.differences(node):
        yield registration.correction(machine, wanted, node)
    yield from registration.partition_problems(machine.name, wanted.features, request, machine.config.partitions)
    if not registration.covers(machine.whole_gres, machine, wanted):
        yield registration.gres_correction(machine, wanted, gres_file)
    if node and node.invalid:
        yield f"The controller finds the registration invalid: {node.summary}."


def findings(
    setup: SlurmdSetup, cards: Sequence[Card], request: RegistrationRequest, controller: Controller | None
) -> tuple[list[str], dict[str, Topic | None]]:
    """Returns what is wrong, and what is only worth a warning."""
    wrong, warnings = _node_findings(setup, cards, request, controller)
    if not controller:
        return wrong, warnings
    found = readiness.find(setup, controller, setup.options.dynamic, Outdated())
    problems, more = found.for_node(readiness.is_member(setup, controller))
    return [*wrong, *problems], warnings | dict.fromkeys(more)


def _node_findings(
    setup: SlurmdSetup, cards: Sequence[Card], request: RegistrationRequest, controller: Controller | None
) -> tuple[list[str], dict[str, Topic | None]]:
    wrong, node, asked = [], None, False
    if not setup.slurmd.active:
        wrong.append(f"slurmd is not {'running' if setup.host.which('slurmd') else 'installed'}.")
    if setup.host.which("scontrol") and setup.host.exists(setup.config_in_use):
        try:
            node, asked = slurm_cli.node(setup.host, setup.name), True
        except FleetError as error:
            wrong.append(f"This node cannot talk to its controller. {error}")
    if controller:
        actual = replace(request, mode=Mode.DYNAMIC if setup.options.dynamic else Mode.VERIFY)
        if lines := requirements.missing_lines(controller, setup.name, actual, setup.configless):
            wrong.append(f"The controller's slurm.conf lacks:{conf.indented(lines)}")
    listed = controller and controller.knows(setup.name)
    if not asked and (listed or not controller):
        return [*wrong, "The node's line can be compared once Slurm's commands work here."], {}
    if asked and not node and setup.name in jobs.remembered_nodes(setup.host):
        return [*wrong, jobs.STILL_REMEMBERED], {}
    gres_file = "The controller's gres.conf" if setup.configless else setup.gres_file
    wrong += line_problems(setup.machine(cards, request, controller=controller), request, node, gres_file)
    return wrong, slurmd_action.warnings_for(node) if node else {}
