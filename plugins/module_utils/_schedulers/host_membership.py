"""Asks a host which scheduler it belongs to."""

from __future__ import annotations

from .._ecs import agent
from .._host import systemd
from .._host.errors import Refusal
from .._host.host import Host
from .._slurm.client import drains, slurm_cli
from .._slurm.node import site_drain
from .model import ECS, SLURM, Membership


def find(host: Host) -> Membership:
    node, ecs = site_drain.this_node(host), agent.find(host)
    if node and ecs.answers:
        raise Refusal("This host takes work from both Slurm and ECS, and only one of them would be drained.")
    if node:
        settings = slurm_cli.config(host)
        is_parallelcluster = drains.is_parallelcluster(settings)
        return Membership(SLURM, settings["ClusterName"], node.name, parallelcluster=is_parallelcluster)
    if ecs.arn and ecs.cluster:
        return Membership(ECS, ecs.cluster.rpartition("/")[2], ecs.arn.rpartition("/")[2], ecs.arn.split(":")[3])
    for unit in ("slurmd", "ecs"):
        if (service := systemd.service(host, unit)).exists and not (service.disabled or service.masked):
            raise Refusal(f"{unit} is enabled here, but its scheduler does not answer for this host. Run `site` first.")
    return Membership()
