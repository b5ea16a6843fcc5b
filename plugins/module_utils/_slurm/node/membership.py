"""Which partitions take a node. A partition's line is its site's, so a node enters one by a feature."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

from .. import conf, hostlist

PREFIX = "partition_"


@dataclass(frozen=True)
class Rule:
    # Host lists, or ALL.
    nodes: Sequence[str] = ()
    features: Sequence[str] = ()
    state: str = "UP"

    def takes(self, node: str, features: Iterable[str]) -> bool:
        named = any(item.upper() == "ALL" or node in hostlist.expand(item) for item in self.nodes)
        return named or not set(self.features).isdisjoint(features)


def rules(config: str) -> dict[str, Rule]:
    node_sets = {settings["nodeset"]: settings for settings in conf.records(config, "nodeset")}
    found: dict[str, Rule] = {}
    defaults: dict[str, str] = {}
    for line in conf.records(config, "partitionname"):
        settings = {**defaults, **line}
        if line["partitionname"].upper() == "DEFAULT":
            defaults = settings
            continue
        items = hostlist.items(settings.get("nodes", ""))
        sources = [node_sets.get(item, {"nodes": item}) for item in items]
        found[line["partitionname"]] = Rule(
            [source["nodes"] for source in sources if source.get("nodes")],
            [source["feature"] for source in sources if source.get("feature")],
            settings.get("state", "UP").upper(),
        )
    return found


def features_for(node: str, features: Sequence[str], partitions: Sequence[str], known: Mapping[str, Rule]) -> list[str]:
    """The node's own features, and one for each partition that would not take it otherwise."""
    own = [feature for feature in features if not feature.startswith(PREFIX)]
    return [*own, *(PREFIX + name for name in partitions if not known.get(name, Rule()).takes(node, own))]


def new_lines(partition: str) -> list[str]:
    return [_node_set(partition), f"PartitionName={partition} Nodes={PREFIX}{partition} State=UP"]


def _node_set(partition: str) -> str:
    return f"NodeSet={PREFIX}{partition} Feature={PREFIX}{partition}"


def missing_lines(
    node: str, features: Sequence[str], partitions: Sequence[str], known: Mapping[str, Rule], creates: bool
) -> list[str]:
    """What the site must add to slurm.conf. With `creates`, a partition that does not exist is ours to add."""
    found = []
    for name in partitions:
        if name not in known:
            found += [] if creates else new_lines(name)
        elif not known[name].takes(node, [*features, PREFIX + name]):
            found += [_node_set(name), f"# and add {PREFIX}{name} to Nodes= of PartitionName={name}"]
    return found
