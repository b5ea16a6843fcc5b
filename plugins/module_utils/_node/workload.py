"""The work that a host is doing, which no change may cost."""

from __future__ import annotations

from .._docker import daemon
from .._ecs.agent import TASK_LABEL
from .._host import record, wording
from .._host.errors import Refusal
from .._host.host import Host
from .._host.report import Report
from .._nvidia.cuda import cuda_check
from .._nvidia.gpu import fabric_state, facts, kernel
from .._slurm.client import drains
from .._slurm.client.nodes import Node
from .._slurm.node import site_drain

RESUME_SECONDS = 120
REBOOT_REASON = "rebooting for the NVIDIA driver"


def _gpu_containers(host: Host) -> list[str]:
    return [container.name for container in daemon.containers(host, daemon.find(host)) if container.uses_gpu]


def _listed(node: Node | None, containers: list[str]) -> list[str]:
    return [*([node.work] if node and node.busy else []), *(f"container {name}" for name in containers)]


def gpu_owners(host: Host) -> list[str]:
    """Jobs and containers that were given a GPU, whether or not they have opened it yet."""
    return _listed(site_drain.this_node(host), _gpu_containers(host))


def jobs_and_containers(host: Host, node: Node | None) -> list[str]:
    running = daemon.containers(host, daemon.find(host))
    return _listed(node, [each.name for each in running if each.uses_gpu or TASK_LABEL in each.labels])


def _work_on(host: Host, node: Node | None) -> list[str]:
    return [*jobs_and_containers(host, node), *kernel.gpu_users(host)]


def running_work(host: Host) -> list[str]:
    """Asked before a disruption, so it also refuses where the drain itself would cost the node."""
    node = site_drain.this_node(host)
    if node:
        site_drain.check_allowed(host)
    return _work_on(host, node)


def guard_daemon_reload(host: Host) -> None:
    names = _gpu_containers(host)
    if names and daemon.live(host).cgroup_driver == "systemd":
        raise Refusal(
            "Installing packages makes systemd reload, which can cut running containers off from their GPUs: "
            f"{wording.some(names)}. Run again when they end, or set nvidia_container_toolkit_allow_restart."
        )


def drain_if_idle(host: Host, reason: str) -> list[str]:
    """Stops new jobs, and then returns the work that runs. If there is any, the drain ends again."""
    held_before, node = record.load(host).held_node, site_drain.this_node(host)
    work = _work_on(host, node and site_drain.take(host, node, reason))
    if work and not held_before:
        site_drain.release(host)
    return work


def _why_no_job_runs(host: Host) -> str | None:
    found = facts.read(host)
    if not found.answers:
        return " ".join(found.problems) or "It has no NVIDIA GPU."
    if fabric_state.reset_is_pending(host):
        return f"Its GPUs need a reset or a reboot, because {fabric_state.STOPPED}."
    try:
        cuda_check.verify(host, found)
    except Refusal as refusal:
        return str(refusal)
    return None


def reopen_host(host: Host, report: Report) -> None:
    """End our drain if the node can run jobs."""
    unfinished = record.load(host)
    if not unfinished.held_node:
        return
    if (obstacle := _why_no_job_runs(host)) or unfinished.reason_to_restore:
        cause = obstacle or "Its registration is unfinished."
        report.warnings.append(f"{unfinished.held_node} stays drained until a run finds it working. {cause}")
        return
    node, report.changed = site_drain.release(host), True
    if node and node.out_of_service:
        report.warnings.append(f"{node.name} stays as someone else set it: {node.summary}.")
    elif node and site_drain.slurmd_runs(host):
        drains.wait_until_responding(host, [node.name], RESUME_SECONDS)
