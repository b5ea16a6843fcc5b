"""Carries out the ecs_agent role's steps, and proves that the agent has registered with every GPU."""

from __future__ import annotations

from .._docker import daemon, runtime_change
from .._docker.runtime import RuntimeRequest
from .._ecs import agent, gpu_filter, package, sharing
from .._host import system, systemd
from .._host.errors import FleetError
from .._host.host import Host
from .._host.report import Report
from .._nvidia.gpu import facts
from . import ecs_node
from .ecs_node import EcsAgentRequest, Steps


def _set_runtime(host: Host, wish: RuntimeRequest) -> bool:
    """Whether only a restart can apply it."""
    change = runtime_change.prepare(host, wish)
    runtime_change.apply(host, change)
    return change.decision.needs_restart


def _change_docker(host: Host, wish: RuntimeRequest, steps: Steps) -> None:
    edits = host.edits()
    if steps.options:
        edits.write(steps.options.path, steps.options.after.encode())
    try:
        # Docker does not start with a default both in its flags and in daemon.json, so that key goes first.
        if wish.default or steps.runtime:
            _set_runtime(host, wish)
        if steps.restart_docker:
            systemd.reload_for(host, "docker")
            systemd.control(host, "restart", "docker")
        if _set_runtime(host, wish):
            raise FleetError(
                "Docker's default runtime comes from a flag that is set elsewhere; see `systemctl cat docker`."
            )
    except FleetError as error:
        if not edits.changed:
            raise
        edits.undo()
        if not daemon.find(host).pid:
            systemd.control(host, "start", "docker")
        raise FleetError(f"{error}\n{sharing.DOCKER_OPTIONS} is as it was before.") from error


def _change(host: Host, request: EcsAgentRequest, steps: Steps) -> None:
    if steps.start and steps.agent.unit.exists:
        # With the agent stopped no task arrives, so this second look is final.
        agent.stop(host)
        ecs_node.require_idle(host, request, steps)
    # Before the files, so that the run after a kill still sees a host with no registration.
    if steps.reregister:
        agent.forget_registration(host)
    edits = host.edits()
    for edit in steps.edits:
        edit.write(edits)
    gpu_filter.apply(host, steps.filter_changes)
    if steps.mps is not None:
        sharing.set_mps(host, steps.mps)
    if request.runtime and (steps.options or steps.runtime or steps.restart_docker):
        _change_docker(host, request.runtime, steps)


def apply(host: Host, request: EcsAgentRequest, report: Report) -> None:
    if not agent.find(host).is_installed(host) or package.is_unfinished(host):
        report.changed = True
        package.install(host, request.source, system.release(host))
    found = facts.read(host)
    steps = ecs_node.decide(host, request, found)
    report.changed = report.changed or bool(steps.start or steps.runtime)
    try:
        _change(host, request, steps)
    except FleetError:
        if steps.agent.unit.active:
            agent.start(host, None)
        raise
    if steps.reregister and steps.agent.arn:
        report.warnings.append(
            f"ECS still lists the former {steps.agent.arn}. Deregister it with ecs_container_instance."
        )
    if agent.in_user_data(host):
        agent.start(host, None)
        report.warnings.append("The ECS agent starts once the user data has ended, so its registration is not checked.")
        return
    registered, gpus = agent.start(host, request.timeout), len(found.own_devices)
    report.values.update(cluster=registered.cluster, container_instance_arn=registered.arn)
    if request.wishes.gpu_support and agent.gpus_found(host) != gpus:
        raise FleetError(
            f"The ECS agent has registered {agent.gpus_found(host)} of this host's {gpus} GPUs. It looks for them in "
            "/dev/nvidia*; see /var/log/ecs/ecs-init.log."
        )
