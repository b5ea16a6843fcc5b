"""Carries out the ecs_agent role's steps, and proves that the agent has registered with every GPU."""

from __future__ import annotations

from .._docker import daemon, runtime_change
from .._docker.runtime import RuntimeRequest
from .._ecs import agent, gpu_filter, package, sharing
from .._host import files, system, systemd
from .._host.errors import FleetError
from .._host.report import Report
from .._nvidia.gpu import facts
from . import ecs_node
from .ecs_node import EcsAgentRequest, Steps


def _set_runtime(wish: RuntimeRequest) -> bool:
    """Whether only a restart can apply it."""
    change = runtime_change.prepare(wish)
    runtime_change.apply(change)
    return change.decision.needs_restart


def _change_docker(wish: RuntimeRequest, steps: Steps) -> None:
    edits = files.Edits()
    if steps.options:
        edits.write(steps.options.path, steps.options.after.encode())
    try:
        # Docker does not start with a default both in its flags and in daemon.json, so that key goes first.
        if wish.default or steps.runtime:
            _set_runtime(wish)
        if steps.restart_docker:
            systemd.reload_for("docker")
            systemd.control("restart", "docker")
        if _set_runtime(wish):
            raise FleetError(
                "Docker's default runtime comes from a flag that is set elsewhere; see `systemctl cat docker`."
            )
    except FleetError as error:
        if not edits.changed:
            raise
        edits.undo()
        if not daemon.find().pid:
            systemd.control("start", "docker")
        raise FleetError(f"{error}\n{sharing.DOCKER_OPTIONS} is as it was before.") from error


def _change(request: EcsAgentRequest, steps: Steps) -> None:
    if steps.start and steps.agent.unit.exists:
        # With the agent stopped no task arrives, so this second look is final.
        agent.stop()
        ecs_node.require_idle(request, steps)
    # Before the files, so that the run after a kill still sees a host with no registration.
    if steps.reregister:
        agent.forget_registration()
    edits = files.Edits()
    for edit in steps.edits:
        edit.write(edits)
    gpu_filter.apply(steps.filter_changes)
    if steps.mps is not None:
        sharing.set_mps(steps.mps)
    if request.runtime and (steps.options or steps.runtime or steps.restart_docker):
        _change_docker(request.runtime, steps)


def apply(request: EcsAgentRequest, report: Report) -> None:
    if not agent.find().installed or package.is_unfinished():
        report.changed = True
        package.install(request.source, system.release())
    found = facts.read()
    steps = ecs_node.decide(request, found)
    report.changed = report.changed or bool(steps.start or steps.runtime)
    try:
        _change(request, steps)
    except FleetError:
        if steps.agent.unit.active:
            agent.start(None)
        raise
    if steps.reregister and steps.agent.arn:
        report.warnings.append(
            f"ECS still lists the former {steps.agent.arn}. Deregister it with ecs_container_instance."
        )
    if agent.in_user_data():
        agent.start(None)
        report.warnings.append("The ECS agent starts once the user data has ended, so its registration is not checked.")
        return
    registered, gpus = agent.start(request.timeout), len(found.own_devices)
    report.values.update(cluster=registered.cluster, container_instance_arn=registered.arn)
    if request.wishes.gpu_support and agent.gpus_found() != gpus:
        raise FleetError(
            f"The ECS agent has registered {agent.gpus_found()} of this host's {gpus} GPUs. It looks for them in "
            "/dev/nvidia*; see /var/log/ecs/ecs-init.log."
        )
