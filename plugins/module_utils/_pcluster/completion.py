"""Tells when the work on a cluster is over, so that what was closed for it may start jobs again."""

from __future__ import annotations

from .._aws import stacks
from .._aws.session import Aws, poll
from .._aws.stacks import Stack
from .._host import wording
from .._host.errors import FleetError
from . import fleet, stack
from .hold import ClusterHold, Leaving
from .terminations import Terminations
from .update_plan import Method, UpdatePlan

# A parameter takes 4 kB. A queue's instances are terminated together, so it is enough to watch this many.
MOST_INSTANCES = 80


def _still_running(aws: Aws, cluster: Stack, leaving: Leaving | None) -> list[str]:
    if not leaving or leaving.config_version == cluster.parameters.get("ConfigVersion"):
        return []
    return [node.id for node in stack.compute_nodes(aws, cluster) if node.id in leaving.instances]


def replaced_instances(aws: Aws, cluster: Stack, plan: UpdatePlan, terminated: Terminations) -> list[str]:
    """The terminated instances whose node names stay in Slurm. A fleet stop itself waits for its instances."""
    queues = {cause.queue for cause in plan.causes}.intersection(terminated.queues)
    if plan.method is not Method.TERMINATE or not queues:
        return []
    return [node.id for node in stack.compute_nodes(aws, cluster) if node.queue in queues][:MOST_INSTANCES]


def _obstacle(hold: ClusterHold) -> str | None:
    if step := hold.state.step_under_way():
        return f"A request may still be sent: {step}"
    cluster = stack.find(hold.aws, hold.name)
    if not cluster:
        raise FleetError(f"The cluster {hold.name} is gone.")
    if cluster.busy:
        return f"The stack of {hold.name} is still {cluster.status}"
    stacks.require_usable(hold.aws, cluster)
    if (status := fleet.status(hold.aws, cluster)) in fleet.TRANSITIONS:
        return f"The fleet of {hold.name} is still {status}"
    running = _still_running(hold.aws, cluster, hold.state.leaving)
    return f"EC2 still runs {wording.some(running)}, which an update terminates" if running else None


def wait(hold: ClusterHold, timeout: float) -> None:
    if obstacle := poll(lambda: _obstacle(hold), timeout):
        raise FleetError(f"{obstacle}.")
