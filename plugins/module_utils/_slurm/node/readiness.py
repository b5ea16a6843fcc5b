"""What in the controller's config would keep jobs from a registered node, or let them run wrongly there."""

from __future__ import annotations

import os
import re
from dataclasses import dataclass, field

from ..._host import record
from .. import conf
from ..controller import own_files
from ..controller.controller_info import NODE_PLUGINS, Controller, constrains_devices
from . import copies, naming, plugstack, requirements, topology
from .copies import Outdated
from .slurmd_setup import SlurmdSetup

UNCONFINED = (
    "Jobs are not confined to their GPUs, so any job can use them all. That needs task/cgroup in TaskPlugin of "
    "slurm.conf, and ConstrainDevices=yes in cgroup.conf."
)
PLACE_DYNAMIC_NODE = (
    "slurmctld gives a dynamic node its place in the topology only when it reads its config. Once the node has "
    "registered, run `scontrol reconfigure`; until then it runs no job."
)


@dataclass
class Findings:
    # Jobs fail, never start, or run wrongly.
    problems: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)

    def for_node(self, is_member: bool) -> tuple[list[str], list[str]]:
        """Refusals and warnings. A refusal would not help a node that is in the cluster already."""
        return ([], [*self.problems, *self.warnings]) if is_member else (self.problems, self.warnings)


def _check_name(found: Findings, setup: SlurmdSetup, controller: Controller) -> None:
    """1.2.0 gave a second line to a node that slurm.conf had under another name."""
    names = controller.nodes_on(naming.short_hostname(setup.host))
    if not setup.options.node_name and (others := [name for name in names if name != setup.name]):
        place = "its options" if setup.options.dynamic else f"slurm.conf or {own_files.NODES}"
        found.warnings.append(
            f"slurm.conf has this host as {', '.join(others)}, and its slurmd runs as {setup.name}, by {place}. Jobs "
            "that go to the other name fail. Drain both, keep one of them, and restart slurmctld and slurmd."
        )


def _check_topology(found: Findings, setup: SlurmdSetup, controller: Controller, dynamic: bool) -> None:
    layout, name = controller.layout, setup.name
    if not layout or setup.options.get("Topology"):
        return
    if dynamic and not topology.takes_dynamic_nodes(controller.settings):
        found.problems.append(
            f"With {layout.plugin}, Slurm 22.05 gives a dynamic node no job. Set slurm_node_registration to static."
        )
    if not layout.has(name):
        found.problems.append(
            f"The controller uses {layout.plugin}, and {name} is not in its topology.conf, so it can run no job. Add "
            f"it where it is cabled, and restart slurmctld. For example:{conf.indented([layout.line_with(name)])}"
        )
    elif controller.knows(name) and not layout.has_placed(name) and not found.problems:
        found.warnings.append(
            f"slurmctld has not placed {name} in its topology yet, so it runs no job. Restart slurmctld."
        )


def _check_plugstack(found: Findings, setup: SlurmdSetup, controller: Controller, outdated: Outdated) -> None:
    wanted, folders = plugstack.plugins(controller.plugstack), setup.plugin_folders(controller)
    loaded = {plugin.name for plugin in plugstack.plugins(copies.plugstack_texts(setup, controller, outdated.written))}
    # The site may keep a plugin elsewhere on its nodes.
    own = {plugin.name: plugin for plugin in plugstack.plugins(copies.plugstack_texts(setup, controller))}
    problems = {plugin: plugstack.problem(setup.host, own.get(plugin.name, plugin), folders) for plugin in wanted}
    is_held_back = any(plugin.is_required and problem for plugin, problem in problems.items())
    for plugin, cause in problems.items():
        effect = "Jobs that ask for a container would run on the bare host" if plugin.is_pyxis else "Jobs would lack it"
        findings = found.problems if plugin.is_needed else found.warnings
        if cause:
            findings.append(
                f"The controller's plugstack.conf loads {plugin.path}, which {cause}. {effect}. Install it here first."
            )
        elif plugin.name not in loaded and not is_held_back:
            line = f"{'required' if plugin.is_required else 'optional'} {plugin.path}"
            findings.append(
                f"The controller's plugstack.conf loads {plugin.name}, and this node's own does not. {effect}. Add "
                f"this to it, with the controller's options:{conf.indented([line])}"
            )
        elif plugin.is_pyxis and not setup.host.which("enroot"):
            found.warnings.append("pyxis runs containers with enroot, which is not installed here.")


def missing_plugins(setup: SlurmdSetup, controller: Controller) -> list[str]:
    """Returns names such as task/cgroup, and none while Slurm is not installed."""
    folders, missing = setup.plugin_folders(controller), []
    for key, kind in NODE_PLUGINS.items() if folders else ():
        for stated in re.findall(r"[\w/]+", controller.settings.get(key, "").replace("(null)", "")):
            name = stated.rpartition("/")[2]
            # From 23.11 these have no file.
            if name != "none" and not any(setup.host.exists(f"{folder}/{kind}_{name}.so") for folder in folders):
                missing.append(f"{kind}/{name}")
    return missing


def plugin_problem(missing: list[str]) -> str:
    return f"slurm.conf names {', '.join(missing)}, which the Slurm on this host lacks. Install that here first."


def _check_programs(found: Findings, setup: SlurmdSetup, controller: Controller) -> None:
    found.problems += requirements.site_script_problems(setup.host, controller.settings)
    if missing := missing_plugins(setup, controller):
        found.problems.append(plugin_problem(missing))
    check = controller.settings.get("HealthCheckProgram", "")
    if check.startswith("/") and not (requirements.is_health_hook(check) or os.access(setup.host.path(check), os.X_OK)):
        found.warnings.append(f"slurm.conf names {check} as HealthCheckProgram, and it cannot be run here.")


def _is_confined(setup: SlurmdSetup, controller: Controller, outdated: Outdated) -> bool:
    if "cgroup" not in controller.settings.get("TaskPlugin", ""):
        return False
    if setup.configless or "cgroup.conf" in outdated.written or not setup.host.exists(setup.config_path("cgroup.conf")):
        return controller.constrains_devices
    return constrains_devices(conf.flatten("cgroup.conf", setup.read_config))


def find(setup: SlurmdSetup, controller: Controller, dynamic: bool, outdated: Outdated) -> Findings:
    """Judges the node as it will be once its `outdated` copies are replaced."""
    found = Findings()
    _check_name(found, setup, controller)
    _check_topology(found, setup, controller, dynamic)
    _check_plugstack(found, setup, controller, outdated)
    _check_programs(found, setup, controller)
    for name in copies.own_versions(setup, controller, outdated):
        found.warnings.append(
            f"{setup.config_path(name)} differs from the controller's, and is left as this node's own. To have it "
            "follow the controller's, remove it and run site."
        )
    if not _is_confined(setup, controller, outdated):
        found.warnings.append(UNCONFINED)
    return found


def is_member(setup: SlurmdSetup, controller: Controller) -> bool:
    """Whether the node has joined before. One that a run has deleted to register it anew counts too."""
    is_known = controller.knows(setup.name) or record.load(setup.host).held_node == setup.name
    return is_known and (setup.slurmd.active or setup.has_run(controller.settings))
