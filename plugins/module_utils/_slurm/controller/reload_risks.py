"""What would be lost if slurmctld read its config files now."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence

from ..._host.versions import Version
from .. import conf, hostlist
from ..client import drains
from ..client.nodes import Node
from ..node import membership
from . import own_files

# Earlier releases take a new node only at a restart.
FIRST_TO_RECONFIGURE = Version.of("24.11")
_AFTER_22_05 = Version.of("23.02")


def release(settings: Mapping[str, str]) -> Version:
    return Version.find(settings["SLURM_VERSION"]) or Version.of("0")


def needs_restart(settings: Mapping[str, str]) -> bool:
    return release(settings) < FIRST_TO_RECONFIGURE


def serves_config(settings: Mapping[str, str]) -> bool:
    return "enable_configless" in settings.get("SlurmctldParameters", "").lower()


def has_unread_edits(settings: Mapping[str, str]) -> bool:
    return settings.get("HASH_VAL", "").startswith("Different")


def _partition_risks(settings: Mapping[str, str], config: str, live: Sequence[Mapping[str, str]]) -> Iterator[str]:
    written = membership.rules(config)
    kept = "keeppart" in settings.get("ReconfigFlags", "").lower() and not needs_restart(settings)
    for partition in live:
        name, state = partition["PartitionName"], partition["State"]
        if name not in written:
            yield f"The partition {name} is not in slurm.conf, and would be dropped with its jobs. Add its line."
        elif state != written[name].state and not kept:
            yield f"The partition {name} is {state}, and would become {written[name].state}. Set it so in slurm.conf."


def find(
    settings: Mapping[str, str], read: conf.Reader, nodes: Sequence[Node], partitions: Sequence[Mapping[str, str]]
) -> Iterator[str]:
    config = conf.flatten("slurm.conf", read)
    if drains.is_parallelcluster(settings):
        yield "AWS ParallelCluster writes this config itself."
    if "SlurmctldHost[1]" in settings:
        yield "There is a backup controller, which would not learn of the change."
    if gone := {node.name for node in nodes if not node.dynamic} - own_files.names(config):
        yield f"slurm.conf no longer lists {hostlist.fold(gone)}, whose jobs would be killed."
    yield from _partition_risks(settings, config, partitions)
    if release(settings) >= _AFTER_22_05:
        return
    if working := [node.name for node in nodes if node.dynamic and (node.busy or not node.out_of_service)]:
        yield (
            f"Slurm 22.05 can fail GPU jobs on dynamic nodes when it restarts. Drain {hostlist.fold(working)} first, "
            "and let their jobs end."
        )
    if serves_config(settings) and not conf.includes(read("slurm.conf")):
        yield (
            "With Slurm 22.05, an Include line breaks Slurm's commands on configless hosts that run no slurmd. If you "
            f"have none, create an empty {own_files.NODES} beside slurm.conf, add `Include {own_files.NODES}`, and "
            "restart slurmctld."
        )
