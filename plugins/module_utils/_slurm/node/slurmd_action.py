"""Decides what happens to slurmd. It is never restarted under a job."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from enum import Enum

from ..._host.plan import Topic
from .. import gres
from ..client import drains
from ..client.nodes import Node
from .registration import Description, Machine


class Action(Enum):
    NOTHING = "nothing"
    REGISTER = "register"
    START = "start"
    RELOAD = "reload"
    RESTART = "restart"
    REGISTER_ANEW = "register_anew"
    DEFINE = "define"


NEED_DRAIN = (Action.RESTART, Action.REGISTER_ANEW, Action.DEFINE)
TEXTS = {
    Action.REGISTER: "start slurmd and register the node",
    Action.START: "start slurmd",
    Action.RELOAD: "have slurmd read its config again",
    Action.RESTART: "restart slurmd, keeping new jobs away meanwhile",
    Action.REGISTER_ANEW: "register the node anew, keeping any drain",
    Action.DEFINE: "write the node's lines on the controller, have slurmctld read them, and start slurmd",
}


@dataclass(frozen=True)
class Decision:
    action: Action
    write_options: bool = True
    write_gres: bool = True
    # What has to wait for an idle node.
    postponed: str | None = None
    write_copies: bool = True


def decide(
    machine: Machine, wanted: Description, node: Node | None, running: bool, stale: bool, outdated: Sequence[str] = ()
) -> Decision:
    """`outdated` are copies of the controller's files, which change only on an idle node."""
    static = not wanted.options.dynamic
    if node is None:
        return Decision(Action.DEFINE if static else Action.REGISTER)
    differences = wanted.differences(node)
    if static and wanted.gres_lines is not None and list(wanted.gres_lines) != list(machine.config.own_gres):
        differences.append("its lines in the controller's gres.conf")
    gres_changes = wanted.gres_conf != machine.gres_conf
    source_changes = wanted.options.configless != machine.options.configless
    # Slurm does not let a reserved node be deleted.
    reserved = bool(differences and not static and {"RESERVED", "MAINTENANCE"} & set(node.flags))
    if not node.busy and not reserved:
        if differences:
            return Decision(Action.DEFINE if static else Action.REGISTER_ANEW)
        if gres_changes or node.invalid or (running and (stale or source_changes or outdated)):
            return Decision(Action.RESTART)
        return Decision(Action.NOTHING if running else Action.START)
    # Jobs know their GPUs by line number, so under a job the file is written only if it has lost its lines.
    write_gres = not differences and not gres.listed(machine.gres_conf, machine.name)
    if source_changes:
        differences.append("where slurmd gets its config")
    waiting = "; ".join(differences) or ("gres.conf" if gres_changes and not write_gres else "")
    waiting = "; ".join(filter(None, [waiting, *outdated]))
    cause = node.work if node.busy else "a reservation"
    postponed = f"{node.name} has {cause}, so this waits for a run that finds it free: {waiting}." if waiting else None
    action = Action.START if not running else Action.RELOAD if stale else Action.NOTHING
    return Decision(action, not differences, write_gres, postponed, write_copies=False)


def in_no_partition(name: str) -> str:
    return (
        f"{name} is in no partition, so it gets no job. Add this to the controller's slurm.conf, and "
        "restart slurmctld:\n    PartitionName=gpu Nodes=ALL State=UP"
    )


def warnings_for(node: Node, postponed: str | None = None) -> dict[str, Topic | None]:
    """Tells what keeps jobs from a registered node, and is not ours to change."""
    found: dict[str, Topic | None] = {postponed: None} if postponed else {}
    stays = f"{node.name} stays {node.summary}"
    if drains.owns(node, drains.BY_USER):
        found[f"{stays}, until the playbook resume_nodes or slurm_node_state ends that."] = None
    elif node.out_of_service:
        found[f"{stays}. To end that: scontrol update nodename={node.name} state=resume"] = Topic.SLURM_STATE
    elif not node.responding:
        found[f"The controller gets no answer from {node.name}. Check that it can reach slurmd's port."] = None
    if not node.partitions:
        found[in_no_partition(node.name)] = None
    return found
