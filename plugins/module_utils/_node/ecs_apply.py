"""Applies the ecs_agent role's changes, and verifies that the agent has registered with every GPU."""

from __future__ import annotations

from .._docker import daemon, runtime_change
from .._docker.runtime import RuntimeRequest
from .._ecs import agent, gpu_filter, package, sharing
from .._host import system, systemd
from .._host.errors import FleetError
from .._host.host import Host
from .._host.report import Report
from .._nvidia.gpu import facts
from . import ecs_changes
from .ecs_changes import AgentChanges, EcsAgentRequest


def _set_runtime(host: Host, wanted: RuntimeRequest) -> bool:
    """Returns whether Docker needs a restart for it."""
    change = runtime_change.prepare(host, wanted)
    runtime_change.apply(host, change)
    return change.decision.needs_restart


def _change_docker(host: Host, wanted: RuntimeRequest, changes: AgentChanges) -> None:
    edits = host.edits()
    if changes.docker_flags:
        edits.write(changes.docker_flags.path, changes.docker_flags.after.encode())
    try:
        # Docker does not start with a default both in its flags and in daemon.json, so that key goes first.
        if wanted.default or changes.runtime:
            _set_runtime(host, wanted)
        if changes.restart_docker:
            systemd.reload_for(host, "docker")
            systemd.control(host, "restart", "docker")
        if _set_runtime(host, wanted):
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


def _change(host: Host, request: EcsAgentRequest, changes: AgentChanges) -> None:
    if changes.start and changes.agent.unit.exists:
        # With the agent stopped no task arrives, so this second look is final.
        agent.stop(host)
        ecs_changes.require_idle(host, request, changes)
    # Before the files, so that the run after a kill still sees a host with no registration.
    if changes.reregister:
        agent.forget_registration(host)
    edits = host.edits()
    for edit in changes.edits:
        edit.write(edits)
    gpu_filter.apply(host, changes.filter_changes)
    if changes.mps is not None:
        sharing.set_mps(host, changes.mps)
    if request.runtime and (changes.docker_flags or changes.runtime or changes.restart_docker):
        _change_docker(host, request.runtime, changes)


def apply(host: Host, request: EcsAgentRequest, report: Report) -> None:
    if not agent.find(host).is_installed(host) or package.is_unfinished(host):
        report.changed = True
        package.install(host, request.source, system.release(host))
    found = facts.read(host)
    changes = ecs_changes.decide(host, request, found)
    report.changed = report.changed or bool(changes.start or changes.runtime)
    try:
        _change(host, request, changes)
    except FleetError:
        if changes.agent.unit.active:
            agent.start(host, None)
        raise
    if changes.reregister and changes.agent.arn:
        report.warnings.append(
            f"ECS still lists the former {changes.agent.arn}. Deregister it with ecs_container_instance."
        )
    if agent.in_user_data(host):
        agent.start(host, None)
        report.warnings.append("The ECS agent starts once the user data has ended, so its registration is not checked.")
        return
    registered, gpus = agent.start(host, request.timeout), len(found.own_devices)
    report.values.update(cluster=registered.cluster, container_instance_arn=registered.arn)
    if request.options.gpu_support and agent.gpus_found(host) != gpus:
        raise FleetError(
            f"The ECS agent has registered {agent.gpus_found(host)} of this host's {gpus} GPUs. It looks for them in "
            "/dev/nvidia*; see /var/log/ecs/ecs-init.log."
        )
