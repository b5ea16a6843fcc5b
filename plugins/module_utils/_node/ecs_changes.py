"""What the ecs_agent role would do. The plan and the change both decide here."""

from __future__ import annotations

import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from typing import Any

from .._docker import daemon, runtime_change
from .._docker.runtime import RuntimeRequest
from .._ecs import agent, config, config_change, gpu_filter, package, sharing
from .._ecs.agent import Agent
from .._ecs.agent_request import DEFAULT_RUNTIME, MPS, AgentOptions
from .._ecs.config_change import Edit
from .._host import wording
from .._host.errors import Refusal
from .._host.host import Host
from .._host.plan import FileChange
from .._host.versions import Version
from .._nvidia.gpu.facts import Facts

# In `planned`, beside the names of programs: an earlier role of this run brings up the driver.
DRIVER = "the driver"


@dataclass(frozen=True)
class EcsAgentRequest:
    options: AgentOptions
    source: package.Source
    allow_reregister: bool
    allow_restart: bool
    timeout: int

    @classmethod
    def of(cls, options: Mapping[str, Any]) -> EcsAgentRequest:
        source = package.Source(
            str(options["version"]), options["repo_url"], options["key_url"], options["repo_fingerprint"]
        )
        flags = options["allow_reregister"], options["allow_restart"]
        return cls(AgentOptions.of(options, options["settings"]), source, *flags, int(options["wait_timeout"]))

    @property
    def runtime(self) -> RuntimeRequest | None:
        """None where Docker needs no nvidia runtime from us."""
        default = self.options.sharing == DEFAULT_RUNTIME if self.options.sharing else None
        return RuntimeRequest(default=default) if self.options.gpu_support else None


@dataclass(frozen=True)
class AgentChanges:
    agent: Agent
    edits: tuple[Edit, ...]
    reregister: bool
    # Docker's flags on an ECS image.
    docker_flags: FileChange | None
    runtime: runtime_change.Change | None
    restart_docker: bool
    # Whether the MPS daemon is to run, if that changes.
    mps: bool | None
    # Why the agent must start anew.
    start: str | None
    warnings: tuple[str, ...]
    # The files that keep ignored GPUs from the agent.
    filter_changes: tuple[FileChange, ...] = ()


def _running_tasks(host: Host) -> list[str]:
    labelled = [each.labels.get(agent.TASK_LABEL) for each in daemon.containers(host, daemon.find(host))]
    return [arn.rpartition("/")[2] for arn in dict.fromkeys([*agent.known_tasks(), *labelled]) if arn]


def require_idle(host: Host, request: EcsAgentRequest, changes: AgentChanges) -> None:
    if changes.reregister and (running := _running_tasks(host)):
        raise Refusal(f"A new registration would orphan the tasks {wording.some(running)}. Drain the host first.")
    if changes.filter_changes and (running := _running_tasks(host)):
        raise Refusal(
            f"Which GPUs ECS has cannot change under the tasks {wording.some(running)}, since one may hold an ignored "
            "GPU. Drain the host first."
        )
    if request.allow_restart or not (changes.restart_docker or changes.mps is False):
        return
    others = [each for each in daemon.containers(host, daemon.find(host)) if each.name != agent.CONTAINER]
    affected = [each.name for each in others if changes.restart_docker or each.uses_gpu]
    if affected := affected or (_running_tasks(host) if changes.restart_docker else []):
        what = "Restarting Docker for its new flags" if changes.restart_docker else "Stopping the MPS daemon"
        raise Refusal(
            f"{what} would stop {wording.some(affected)}. Drain the host first, or set ecs_agent_allow_restart."
        )


def _settings(host: Host, request: EcsAgentRequest, found: Agent) -> tuple[Edit, bool, list[str]]:
    """The edit of the user's file, whether the host registers anew, and warnings."""
    edit = Edit.of(host, config.USER_FILE, request.options.settings)
    before, after = (config_change.effective_settings(host, edit.path, text) for text in (edit.before, edit.after))
    if not (after.get(config.CLUSTER) or found.cluster):
        raise Refusal("Set ecs_agent_cluster. Without it the agent would join the cluster `default`, and create it.")
    needing = config_change.needing_registration(before, after, found.cluster)
    if not needing or request.allow_reregister:
        return edit, bool(needing), []
    if config.CLUSTER in needing:
        raise config_change.cluster_change_refusal(found.cluster, after, "set ecs_agent_allow_reregister")
    # Left unwritten, so that the file stays true to the registration and every run says this.
    rest = {key: value for key, value in request.options.settings.items() if key not in needing}
    warning = (
        f"{' and '.join(needing)} can change only with a new registration, and is left as it is. Drain the host "
        "and set ecs_agent_allow_reregister. ecs_container_instance sets attributes without one."
    )
    return Edit.of(host, config.USER_FILE, rest), False, [warning]


def _check_mps(
    host: Host, request: EcsAgentRequest, found: Agent, facts: Facts, edit: Edit, planned: Collection[str]
) -> None:
    version = found.version if found.is_installed(host) else Version.find(request.source.version)
    if config_change.effective_settings(host, edit.path, edit.after).get("ECS_EXTERNAL") == "true":
        raise Refusal("ECS Anywhere does not share GPUs by MPS. Use default_runtime.")
    if sliced := [device.name for device in facts.own_devices if re.search(r"-[0-9]+[ABCQ]$", device.name or "")]:
        raise Refusal(f"{sliced[0]} is a slice of a GPU, which ECS does not share by MPS. Use default_runtime.")
    if version and version < sharing.FIRST_AGENT_WITH_MPS:
        raise Refusal(f"Sharing by MPS needs ECS agent {sharing.FIRST_AGENT_WITH_MPS} or later, and this is {version}.")
    if DRIVER not in planned and not host.exists(sharing.MPS_PROGRAM):
        raise Refusal(f"Sharing by MPS needs {sharing.MPS_PROGRAM}, which this host's driver lacks.")


def _docker(
    host: Host, request: EcsAgentRequest, planned: Collection[str]
) -> tuple[FileChange | None, runtime_change.Change | None, bool]:
    """Returns the change of Docker's flags, the change of its runtimes, and whether it must restart."""
    wanted, found = request.runtime, daemon.find(host)
    if not host.which("dockerd") and "dockerd" not in planned:
        raise Refusal("Docker is not installed. Run site, or the role nvidia_container_toolkit, first.")
    if wanted and wanted.default is not None and sharing.options_apply(host, found.unit):
        before = host.read(sharing.DOCKER_OPTIONS) or ""
        after = sharing.with_flag(before, wanted.default)
        by_flag = bool(found.running_flags and found.running_flags.default_runtime == wanted.name)
        if after != before or (found.pid and by_flag != wanted.default):
            # What is left for daemon.json shows once the flags are in place.
            runtime_change.prepare(host, RuntimeRequest(), planned_programs=planned)
            flags = FileChange(sharing.DOCKER_OPTIONS, before, after) if after != before else None
            return flags, None, bool(found.pid) and by_flag != wanted.default
    change = runtime_change.prepare(host, wanted, planned_programs=planned) if wanted else None
    return None, change if change and change.changed else None, bool(change and change.decision.needs_restart)


def _ignored_gpus(
    host: Host, request: EcsAgentRequest, found: Agent, facts: Facts
) -> tuple[tuple[FileChange, ...], list[str]]:
    """The changes of the filter, and warnings."""
    uuids = [device.uuid for device in facts.ignored if device.uuid and request.options.gpu_support]
    changes, warnings = gpu_filter.changes(host, uuids), []
    if changes and found.arn and not request.allow_reregister:
        warnings.append(
            "The agent reports its changed GPUs under its present registration. If `aws ecs "
            "describe-container-instances` still shows the former ones, register the host anew."
        )
    if facts.listed_ignored and request.options.sharing == DEFAULT_RUNTIME:
        warnings.append("Under default_runtime, a task with NVIDIA_VISIBLE_DEVICES=all also gets the ignored GPUs.")
    return changes, warnings


def _restart_reason(host: Host, found: Agent, gpus: int) -> str | None:
    if not found.answers or found.unit.disabled:
        return "it is not registered and enabled"
    if any(agent.changed_since_start(host, path) for path in (config.USER_FILE, config.INSTANCE_FILE)):
        return "its settings have changed"
    return f"it has found {agent.gpus_found(host)} of {gpus} GPUs" if gpus and agent.gpus_found(host) != gpus else None


def decide(host: Host, request: EcsAgentRequest, facts: Facts, planned: Collection[str] = ()) -> AgentChanges:
    options, found = request.options, agent.find(host)
    if found.unit.masked:
        raise Refusal("Someone has masked ecs.service.")
    edit, reregister, warnings = _settings(host, request, found)
    instance_edit = Edit.of(host, config.INSTANCE_FILE, options.instance_settings)
    edits = tuple(each for each in (edit, instance_edit) if each.changed)
    if options.sharing == MPS:
        _check_mps(host, request, found, facts, edit, planned)
    mps = options.sharing == MPS if options.sharing and sharing.mps_differs(host, options.sharing == MPS) else None
    flags, runtime, restart_docker = _docker(host, request, planned)
    start = _restart_reason(host, found, len(facts.own_devices) if options.gpu_support else 0)
    filter_changes, filter_warnings = _ignored_gpus(host, request, found, facts)
    reregister = reregister or bool(filter_changes and found.arn and request.allow_reregister)
    warnings += filter_warnings
    if edits or reregister or filter_changes or flags or restart_docker or mps is not None:
        start = "its settings change"
    if options.gpu_support and not facts.answers and DRIVER not in planned:
        cause = f"The NVIDIA driver does not answer. {' '.join(facts.problems) or 'This host has no NVIDIA GPU.'}"
        if start:
            raise Refusal(f"{cause} The ECS agent is left as it is: it would start with no GPU, or not at all.")
        warnings.append(f"{cause} The ECS agent will not survive a restart.")
    warnings += config.misreadings(edit.after, edit.path)
    changes = AgentChanges(
        found, edits, reregister, flags, runtime, restart_docker, mps, start, tuple(warnings), filter_changes
    )
    require_idle(host, request, changes)
    return changes
