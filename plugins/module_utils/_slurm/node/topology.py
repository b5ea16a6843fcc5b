"""Under topology/tree or topology/block, a node that has no place is idle and runs no job."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from ..._host.host import Host
from ..._host.versions import Version
from .. import conf, hostlist
from ..client import slurm_cli
from ..controller import reload_risks

# The key that starts a line of topology.conf, by plugin.
GROUP_KEYS = {"topology/tree": "SwitchName", "topology/block": "BlockName"}
FIRST_TO_PLACE_DYNAMIC_NODES = Version.of("23.02")


@dataclass(frozen=True)
class Topology:
    plugin: str
    # Host lists: the nodes of topology.conf, and those that slurmctld has placed.
    listed: str
    placed: str
    # The last switch or block that has nodes.
    last_name: str = "leaf1"
    last_nodes: str = ""

    def has(self, node: str) -> bool:
        return node in hostlist.expand(self.listed)

    def has_placed(self, node: str) -> bool:
        return node in hostlist.expand(self.placed)

    def line_with(self, node: str) -> str:
        return f"{GROUP_KEYS[self.plugin]}={self.last_name} Nodes={','.join(filter(None, [self.last_nodes, node]))}"


def placed_in(shown: Sequence[Mapping[str, str]]) -> set[str]:
    """A node that joined after slurmctld read the file shows under its own switch, and not under the one above."""
    placed = {node for group in shown for node in hostlist.expand(group.get("Nodes", ""))}
    by_name = {group["SwitchName"]: group for group in shown if "SwitchName" in group}
    for parent in by_name.values():
        for child in hostlist.expand(parent.get("Switches", "")):
            below = hostlist.expand(by_name.get(child, {}).get("Nodes", ""))
            placed -= set(below) - set(hostlist.expand(parent.get("Nodes", "")))
    return placed


def read(host: Host, settings: Mapping[str, str], peek: conf.Reader) -> Topology | None:
    """None where every node has a place, and with topology.yaml, which is not read."""
    plugin = settings.get("TopologyPlugin", "")
    if plugin not in GROUP_KEYS or host.exists(conf.path_of("topology.yaml", settings["SLURM_CONF"])):
        return None
    key = GROUP_KEYS[plugin].lower()
    groups = [line for line in conf.records(conf.flatten("topology.conf", peek), key) if line.get("nodes")]
    listed = hostlist.fold(node for line in groups for node in hostlist.expand(line["nodes"]))
    placed = hostlist.fold(placed_in(slurm_cli.records(host, "topology")))
    return Topology(plugin, listed, placed, *((groups[-1][key], groups[-1]["nodes"]) if groups else ()))


def takes_dynamic_nodes(settings: Mapping[str, str]) -> bool:
    return reload_risks.release(settings) >= FIRST_TO_PLACE_DYNAMIC_NODES
