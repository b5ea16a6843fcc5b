"""Keeps new jobs off this host while a role disturbs it."""

from __future__ import annotations

from functools import partial

from ..._host import record, systemd
from ..._host.errors import FleetError, Refusal
from ..._host.host import Host
from ..client import drains, installation, slurm_cli
from ..client.drains import BY_ROLE
from ..client.nodes import Node
from . import naming
from .options import Options

CONFIG_FILES = (installation.USUAL_CONFIG, installation.CACHED_CONFIG, "/opt/slurm/etc/slurm.conf")


def this_node(host: Host) -> Node | None:
    """Returns None on a host that takes no Slurm jobs. Refuses if slurmd runs and the controller does not answer."""
    unit = systemd.service(host, "slurmd")
    found = installation.adopt(host, unit)
    # With no config, Slurm's commands would search DNS for a controller.
    has_config = found.conf_server or any(map(host.exists, (found.config_file, *CONFIG_FILES)))
    if not unit.active and not (unit.exists and has_config):
        return None
    options = Options.of((systemd.running_argv(host, unit.pid) or systemd.next_start(host, unit).argv)[1:])
    try:
        name = naming.node_name(host, options, partial(naming.ask_slurm, host))
        node = slurm_cli.node(host, name)
    except FleetError as error:
        if not unit.active:
            return None
        raise Refusal(f"slurmd runs here, and the controller cannot say whether a job does. {error}") from error
    if unit.active and not node:
        raise Refusal(
            f"slurmd runs here, but the controller knows no node {name}, so it cannot say whether a job does."
        )
    return node


def slurmd_runs(host: Host) -> bool:
    return systemd.service(host, "slurmd").active


def check_allowed(host: Host) -> None:
    drains.refuse_on_parallelcluster(slurm_cli.config(host), "Change the node's image instead.")


def take(host: Host, node: Node, reason: str) -> Node:
    """Drains the node, and returns it as it is then: a job may have started since the plan."""
    if update := drains.to_drain(node, BY_ROLE, reason):
        check_allowed(host)
        record.update(host, held_node=node.name)
        drains.apply(host, {node.name: update})
    return drains.known(host, [node.name])[0]


def release(host: Host) -> Node | None:
    """Resumes the node if the drain is still ours. Returns the node that a role had drained, as it is now."""
    name = record.load(host).held_node
    if name:
        installation.adopt(host, systemd.service(host, "slurmd"))
    node = slurm_cli.node(host, name) if name else None
    if node and (update := drains.to_resume(node, BY_ROLE)):
        drains.apply(host, {node.name: update})
        node = slurm_cli.node(host, node.name)
    record.update(host, held_node=None)
    return node
