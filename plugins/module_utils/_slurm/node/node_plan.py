"""What the slurm_node role would do."""

from __future__ import annotations

import socket
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from ..._host import record, systemd
from ..._host.errors import FleetError, Refusal
from ..._host.host import Host
from ..._host.plan import Command, FileChange, Plan
from ..._packages.dnf.dnf_plan import Dnf
from ..._packages.packages import Packages, any_version
from .. import conf
from ..client import drains, slurm_cli
from ..controller.controller_info import MUNGE_KEY, Controller, address, obstacles_message
from ..gres import Card
from . import (
    copies,
    drop_in,
    preview,
    readiness,
    registration,
    requirements,
    shared_config,
    slurmd_action,
    slurmd_setup,
    verify,
)
from .copies import Outdated
from .registration import Description, Mode, RegistrationRequest
from .slurmd_action import Action
from .slurmd_setup import SlurmdSetup

APT_PACKAGES = {"munged": "munge", "slurmd": "slurmd", "scontrol": "slurm-client"}
RPM_PACKAGES = {"munged": "munge", "slurmd": "slurm-slurmd", "scontrol": "slurm"}
# Debian's and Ubuntu's packages make this one.
DEBIAN_USER = ("slurm", 64030)
# The exit status of getent.
NO_SUCH_USER = 2


@dataclass(frozen=True)
class SlurmNodeRequest:
    controller_name: str
    # None, with the cause, if Ansible could not ask the controller.
    controller: Controller | None
    controller_problem: str
    munge_key: str
    registration: RegistrationRequest

    @classmethod
    def of(cls, options: Mapping[str, Any]) -> SlurmNodeRequest:
        """Beside the role's options there is the controller's `answer`, or else the `problem` in asking it."""
        controller = Controller(**options["answer"]) if options["answer"] else None
        problem = options["problem"].strip()
        return cls(options["controller"], controller, problem, options["munge_key"], RegistrationRequest.of(options))


@dataclass
class SlurmPlan(Plan):
    # It replaces slurm.conf or the munge key with the controller's.
    copies: bool = False
    # The join needs the controller's files.
    fetches: bool = False
    # The controller whose config this node keeps a copy of, and the one on which its lines are.
    follows: str = ""
    static_on: str = ""

    def add_copy(self, text: str) -> None:
        self.add(text)
        self.copies = self.fetches = True

    def for_tasks(self) -> dict[str, object]:
        # Even with no change now: the host is planned again when it is applied, and its job may have ended by then.
        return {"follows": self.follows, "may_change": self.static_on}


def plan_image(packages: Packages) -> SlurmPlan:
    """An image gets no config and no key: its nodes join with their first run."""
    result = SlurmPlan()
    _plan_packages(result, packages, slurmd_setup.read(packages.host, RegistrationRequest()))
    return result


def plan(
    request: SlurmNodeRequest, packages: Packages, cards: Sequence[Card] | None, on_bus: Sequence[Card] = ()
) -> SlurmPlan:
    """`cards` is None while the driver does not answer. The diff then shows those that are expected `on_bus`."""
    if not request.controller_name:
        raise Refusal("Set slurm_node_controller to the host that runs slurmctld.")
    host, controller, result = packages.host, request.controller, SlurmPlan()
    setup, key = slurmd_setup.read(host, request.registration, controller), shared_config.decode_key(request.munge_key)
    registration.check(request.registration, setup.memory_mib)
    if request.registration.mode is Mode.VERIFY:
        return _plan_verification(request, setup, cards)
    if not controller:
        _without_controller(result, request, setup)
    slurmd_version = _plan_packages(result, packages, setup)
    missing = shared_config.missing(setup, controller, key)
    outdated = copies.find_outdated(setup, controller)
    if controller:
        _check_controller(result, controller, request.registration, setup, slurmd_version, missing, outdated)
    for name in missing.config_files:
        result.add_copy(preview.copy(result, setup, controller, request.controller_name, name))
    if missing.munge_key:
        (result.add if key else result.add_copy)(f"write {MUNGE_KEY} and restart munged")
    munge = systemd.service(host, "munge")
    if munge.exists and not munge.runs_and_returns:
        result.add("start and enable munge")
    if result.packages or missing.munge_key or not munge.active or not host.exists(setup.config_in_use):
        result.add(_join_text(request.registration, setup))
        _plan_copies(result, request, setup, outdated)
        preview.first_join(result, setup, request.registration, controller, cards, on_bus)
    elif cards is not None:
        _plan_registration(result, setup, cards, request, outdated)
    if controller and (setup.configless or request.registration.mode is Mode.STATIC):
        # Their lines are on the controller, so the join reads its files even if none is to be copied.
        result.fetches = True
    if controller and setup.keeps_config:
        result.follows = request.controller_name
    if request.registration.mode is Mode.STATIC:
        result.static_on = request.controller_name
    return result


def _plan_copies(result: SlurmPlan, request: SlurmNodeRequest, setup: SlurmdSetup, outdated: Outdated) -> None:
    for name in outdated.written:
        result.add(preview.copy(result, setup, request.controller, request.controller_name, name))
        result.fetches = True
    for name in outdated.removed:
        result.add(f"remove {setup.config_path(name)}, which {request.controller_name} no longer has")
        result.fetches = True


def _join_text(request: RegistrationRequest, setup: SlurmdSetup) -> str:
    places = [setup.options_file] if setup.configless else [setup.options_file, setup.gres_file]
    if request.mode is Mode.STATIC:
        places.append("the controller's config")
    return f"describe this host's GPUs in {' and '.join(places)}, and register it"


def _plan_verification(request: SlurmNodeRequest, setup: SlurmdSetup, cards: Sequence[Card] | None) -> SlurmPlan:
    result = SlurmPlan()
    if cards is None:
        result.add("verify the node's lines once the driver answers")
        return result
    wrong, warnings = verify.findings(setup, cards, request.registration, request.controller)
    result.warn(warnings)
    for finding in wrong:
        result.add(finding)
    if not request.controller:
        result.warnings.append(f"{request.controller_name}'s settings were not checked: {request.controller_problem}")
    return result


def _without_controller(result: SlurmPlan, request: SlurmNodeRequest, setup: SlurmdSetup) -> None:
    cause = f"The Slurm controller {request.controller_name} could not be asked: {request.controller_problem}"
    if not setup.host.exists(setup.config_in_use):
        raise Refusal(f"{cause}\nAnsible must reach it as root, to copy slurm.conf and the munge key.")
    result.warnings.append(f"{cause}\nThe node's own slurm.conf is used.")


def _plan_drop_in(result: SlurmPlan, setup: SlurmdSetup, installs: bool) -> None:
    if installs or not setup.configless:
        result.want_file(setup.host, drop_in.PATH, drop_in.text(setup.config_file))
    elif (former := setup.host.read(drop_in.PATH)) != drop_in.text(None):
        result.show(FileChange(drop_in.PATH, former, drop_in.text(None)))
        result.reloads_systemd = not setup.keeps_config


def _plan_packages(result: SlurmPlan, packages: Packages, setup: SlurmdSetup) -> str:
    """Returns the version that slurmd will have. A Slurm that the site installed itself is used as it is."""
    host, names = setup.host, APT_PACKAGES if packages.system.uses_apt else RPM_PACKAGES
    unfinished = [name for name in names.values() if name in packages.installed and not packages.has(name)]
    missing = [name for program, name in names.items() if not host.which(program) or name in unfinished]
    if setup.prefix != "/usr":
        missing = [name for name in missing if name == names["munged"]]
        if not host.which("scontrol") or not host.which("slurmd"):
            raise Refusal(f"slurmd's unit names a Slurm in {setup.prefix}, which lacks bin/scontrol or sbin/slurmd.")
    _plan_drop_in(result, setup, installs=names["slurmd"] in missing)
    if names["slurmd"] not in missing and not setup.slurmd.exists:
        raise Refusal(f"{host.which('slurmd')} has no systemd unit. Install slurmd.service from the same build.")
    if missing and isinstance(packages, Dnf):
        packages.require(result, missing, "epel-release", "Add EPEL or a repository of your own Slurm, or install it.")
    installs = packages.install(result, any_version(missing)).installs
    packages.finish_interrupted(result)
    return installs.get(names["slurmd"]) or host.run("slurmd", "-V").checked()


def _uid_of(host: Host, user: str) -> int | None:
    found = host.run("getent", "passwd", "--", user)
    return None if found.code == NO_SUCH_USER else int(found.lines()[0].split(":")[2])


def _slurm_uid(host: Host, result: SlurmPlan, controller: Controller) -> int | None:
    """The uid that SlurmUser will have here. A user that is missing is made, if the controller's uid is free."""
    name, uid = requirements.slurm_user(controller)
    if (found := _uid_of(host, name)) is not None or _uid_of(host, str(uid)) is not None:
        return found
    if (name, uid) != DEBIAN_USER or "slurmd" not in result.packages.install:
        result.add(f"create the user {name} with the controller's uid, {uid}")
        options = ("--system", f"--uid={uid}", "--no-create-home", "--shell=/usr/sbin/nologin")
        # useradd would fail to make a group of that name if there is one.
        group = [f"--gid={name}"] if host.run("getent", "group", name).ok else []
        result.first_steps.append(Command(("useradd", *options, *group, "--", name)))
    return uid


def _check_readiness(
    result: SlurmPlan, controller: Controller, request: RegistrationRequest, setup: SlurmdSetup, outdated: Outdated
) -> list[str]:
    """Adds the warnings to the plan, and returns the causes to refuse."""
    is_member = readiness.is_member(setup, controller)
    refused, warnings = readiness.find(setup, controller, request.mode is Mode.DYNAMIC, outdated).for_node(is_member)
    result.warnings += warnings
    if not controller.knows(setup.name):
        features = request.features or (setup.options.get("Feature") or "").split(",")
        if not request.partitions and not any(rule.takes(setup.name, features) for rule in controller.rules.values()):
            result.warnings.append(slurmd_action.in_no_partition(setup.name))
        if controller.layout and request.mode is Mode.DYNAMIC:
            result.warnings.append(readiness.PLACE_DYNAMIC_NODE)
    return refused


def _new_config_problems(controller: Controller, setup: SlurmdSetup) -> list[str]:
    """What the node lacks for a slurm.conf that it is about to get."""
    problems = requirements.site_script_problems(setup.host, controller.settings)
    former = conf.flatten("slurm.conf", setup.read_config)
    if new := [name for name in readiness.missing_plugins(setup, controller) if name.partition("/")[2] not in former]:
        problems.append(readiness.plugin_problem(new))
    return problems


def _check_controller(
    result: SlurmPlan,
    controller: Controller,
    request: RegistrationRequest,
    setup: SlurmdSetup,
    slurmd_version: str,
    missing: shared_config.Missing,
    outdated: Outdated,
) -> None:
    uid = _slurm_uid(setup.host, result, controller)
    problems = list(requirements.problems(controller, setup.name, slurmd_version, uid, request, setup.configless))
    problems += _check_readiness(result, controller, request, setup, outdated)
    if "slurm.conf" in missing.config_files or not setup.host.exists(setup.config_in_use):
        problems += _new_config_problems(controller, setup)
        name, port = address(controller.settings)
        try:
            socket.create_connection((name, port), timeout=10).close()
        except OSError as error:
            problems.append(f"This host cannot reach slurmctld at {name}:{port} ({error}). Check DNS and the firewall.")
    if problems:
        raise Refusal("\n".join(dict.fromkeys(problems)))


def _plan_controller(
    result: SlurmPlan, request: SlurmNodeRequest, wanted: Description, decision: slurmd_action.Decision
) -> None:
    controller, defines = request.controller, decision.action is Action.DEFINE
    if not controller:
        if defines:
            raise Refusal(f"The node's lines on {request.controller_name} must change, and Ansible cannot reach it.")
        return
    asked = None if decision.postponed else request.registration.partitions
    new = [name for name in asked or () if name not in controller.rules]
    if (defines or new) and controller.obstacles:
        raise Refusal(obstacles_message(controller.obstacles))
    if defines:
        result.diffs.append(FileChange(f"its lines on {request.controller_name}", None, wanted.controller_lines))
    for name in new:
        result.add(f"add the partition {name} on the controller")
    if controller.unfinished and not controller.obstacles:
        result.add("finish an earlier run's change on the controller")


def _plan_registration(
    result: SlurmPlan, setup: SlurmdSetup, cards: Sequence[Card], request: SlurmNodeRequest, outdated: Outdated
) -> None:
    unfinished, controller = record.load(setup.host), request.controller
    try:
        node = slurm_cli.node(setup.host, setup.name)
    except FleetError as error:
        if result.copies or unfinished.stale_services:
            result.add("check the node's registration")
            return
        raise Refusal(f"This node cannot talk to its controller. {error}") from error
    machine = setup.machine(cards, request.registration, controller=controller)
    try:
        wanted = registration.describe_or_refuse(machine, request.registration, node)
    except Refusal:
        # The files that it was judged by are about to be replaced.
        if not result.copies or not node or node.dynamic or request.registration.mode is not Mode.STATIC:
            raise
        result.add("check the node's registration")
        return
    stale = result.copies or bool(unfinished.stale_services)
    decision = slurmd_action.decide(machine, wanted, node, setup.slurmd.active, stale, outdated.names)
    if request.registration.mode is Mode.STATIC:
        _plan_controller(result, request, wanted, decision)
    if decision.write_gres and wanted.gres_conf != machine.gres_conf:
        setup.check_gres_is_own()
        result.show(preview.change(setup.gres_file, machine.gres_conf, wanted.gres_conf))
    if decision.write_options and (text := setup.with_options(wanted.options)) != setup.options_text:
        result.show(preview.change(setup.options_file, setup.options_text, text))
    if decision.write_copies:
        _plan_copies(result, request, setup, outdated)
    if controller and controller.layout and decision.action is Action.REGISTER_ANEW:
        result.warnings.append(readiness.PLACE_DYNAMIC_NODE)
    if decision.action is not Action.NOTHING:
        differences = "; ".join(wanted.differences(node)) if node and not decision.postponed else ""
        text = slurmd_action.TEXTS[decision.action] + (f" ({differences})" if differences else "")
        result.add(text, disturbs=bool(node) and decision.action in slurmd_action.NEED_DRAIN)
    elif setup.slurmd.disabled:
        result.add("enable slurmd")
    elif unfinished.reason_to_restore or (node and drains.owns(node, drains.BY_ROLE) and not unfinished.held_node):
        result.add("finish registering the node")
    if node and not result.changes and not unfinished.held_node:
        result.warn(slurmd_action.warnings_for(node, decision.postponed))
