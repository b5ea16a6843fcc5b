"""The ECS agent on this host: what it has registered, and starting it."""

from __future__ import annotations

import contextlib
import http.client
import json
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from .._host import systemd
from .._host.commands import wait_for
from .._host.errors import FleetError
from .._host.host import Host
from .._host.versions import Version
from . import bolt

PROGRAM = "/usr/libexec/amazon-ecs-init"
STATE = Path("/var/lib/ecs/data/agent.db")
GPU_INFO = Path("/var/lib/ecs/gpu/nvidia-gpu-info.json")
CONTAINER, TASK_LABEL = "ecs-agent", "com.amazonaws.ecs.task-arn"


@dataclass(frozen=True)
class Agent:
    unit: systemd.Service
    # These two come from its registration, which outlives the process.
    cluster: str | None = None
    arn: str | None = None
    # These two are set only while it runs, and has registered.
    answers: bool = False
    version: Version | None = None

    def is_installed(self, host: Host) -> bool:
        return self.unit.exists and host.exists(PROGRAM)


def _introspect(path: str) -> dict[str, Any]:
    """Empty while the agent does not listen."""
    with contextlib.closing(http.client.HTTPConnection("127.0.0.1", 51678, timeout=5)) as connection:
        try:
            connection.request("GET", path)
            return dict(json.load(connection.getresponse()))
        except ConnectionRefusedError:
            return {}
        except (OSError, ValueError, TypeError, http.client.HTTPException) as error:
            raise FleetError(f"The ECS agent gave no whole answer to {path}: {error}") from error


def saved_registration(host: Host) -> tuple[str | None, str | None]:
    """The cluster and the container instance's ARN. The agent cannot use a damaged file, so that holds neither."""
    try:
        saved = bolt.bucket(host.path(STATE).read_bytes(), b"metadata")
        cluster, arn = (json.loads(saved.get(key, b"null")) for key in (b"cluster-name", b"container-instance-arn"))
    except (FileNotFoundError, ValueError):
        return None, None
    return cluster or None, arn or None


def find(host: Host) -> Agent:
    unit = systemd.service(host, "ecs")
    with contextlib.suppress(FleetError):
        metadata = _introspect("/v1/metadata") if unit.active else {}
        if arn := metadata.get("ContainerInstanceArn"):
            return Agent(unit, metadata.get("Cluster"), arn, True, Version.find(metadata.get("Version", "")))
    return Agent(unit, *saved_registration(host))


def known_tasks() -> list[str]:
    """Includes tasks that have no container yet. Fails if the agent listens and gives no whole answer."""
    return [task["Arn"] for task in _introspect("/v1/tasks").get("Tasks") or () if task.get("KnownStatus") != "STOPPED"]


def tasks() -> list[str]:
    """For the health check, which must go on with an agent that hangs."""
    with contextlib.suppress(FleetError):
        return known_tasks()
    return []


def changed_since_start(host: Host, path: str | Path) -> bool:
    return host.exists(path) and host.path(path).stat().st_mtime > systemd.started_at(host, "ecs")


def gpus_found(host: Host) -> int:
    """The count at the agent's latest start. When it finds no GPU, it leaves the former start's file in place."""
    try:
        return len(json.loads(host.peek(GPU_INFO))["GPUIDs"]) if changed_since_start(host, GPU_INFO) else 0
    except (ValueError, KeyError, TypeError):
        return 0


def in_user_data(host: Host) -> bool:
    """Amazon's unit starts only after user data has ended, so waiting for it from there never ends."""
    booting = host.run("systemctl", "is-active", "cloud-final").out.strip() == "activating"
    return booting and "cloud-final.service" in host.run("systemctl", "show", "--property=After", "ecs").out


def stop(host: Host) -> None:
    """The agent's tasks keep running, and no new one arrives."""
    systemd.control(host, "stop", "ecs")


def forget_registration(host: Host) -> None:
    if host.exists(STATE):
        host.path(STATE).replace(host.path(STATE.with_suffix(".db.former")))


def _recent_errors(host: Host) -> str:
    logs = [host.peek(f"/var/log/ecs/{name}.log")[-20000:] for name in ("ecs-init", "ecs-agent")]
    complaints = [line for log in logs for line in re.findall(r"(?mi)^.*\b(?:error|critical)\b.*", log)[-2:]]
    return "\n".join(complaints) or systemd.recent_log(host, "ecs")


def start(host: Host, timeout: float | None) -> Agent:
    """With a timeout, waits until it has registered."""
    host.run("systemctl", "enable", "--no-reload", "ecs").checked()
    host.run("systemctl", "reset-failed", "ecs")
    host.run("systemctl", "start", "--no-block", "ecs").checked()
    if timeout is None:
        return find(host)

    def unregistered() -> str | None:
        if find(host).answers:
            return None
        # It retries while the network or its role is missing, and exits 5 only where waiting cannot help.
        shown = host.run("systemctl", "show", "--property=ExecMainStatus,SubState", "ecs").out.split()
        if "ExecMainStatus=5" in shown and {"SubState=failed", "SubState=auto-restart"} & set(shown):
            raise FleetError(f"The ECS agent gave up.\n{_recent_errors(host)}")
        return "unregistered"

    if wait_for(unregistered, timeout, 0.5, slowest=5):
        raise FleetError(f"The ECS agent has not registered after {timeout:g} seconds.\n{_recent_errors(host)}")
    return find(host)
