"""Reads the Docker daemon: its flags, its runtimes and its containers."""

from __future__ import annotations

import json
import os
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from .._host import systemd
from .._host.commands import Result
from .._host.errors import FleetError
from .._host.host import Host, once

CONFIG_FILE = "/etc/docker/daemon.json"
# Amazon Linux turns each program here into an --add-runtime flag when Docker starts.
RUNTIME_FOLDER = "/etc/docker-runtimes.d"


@dataclass(frozen=True)
class Flags:
    runtimes: Mapping[str, str] = field(default_factory=dict)
    default_runtime: str | None = None
    config_file: str = CONFIG_FILE

    @classmethod
    def of(cls, argv: Iterable[str]) -> Flags:
        values: dict[str, list[str]] = {"--add-runtime": [], "--default-runtime": [], "--config-file": [CONFIG_FILE]}
        words = iter(argv)
        for word in words:
            flag, joined, value = word.partition("=")
            if flag in values:
                values[flag].append(value if joined else next(words, ""))
        runtimes = dict(value.split("=", 1) for value in values["--add-runtime"] if "=" in value)
        return cls(runtimes, next(reversed(values["--default-runtime"]), None), values["--config-file"][-1])


@dataclass(frozen=True)
class Live:
    """What the running daemon says. A runtime with no program of its own has an empty path."""

    runtimes: Mapping[str, str]
    default_runtime: str
    cgroup_driver: str = "systemd"


@dataclass(frozen=True)
class Container:
    name: str
    runtime: str
    uses_gpu: bool
    labels: Mapping[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class Daemon:
    unit: systemd.Service
    pid: int = 0
    running_flags: Flags | None = None
    next_flags: Flags = field(default_factory=Flags)

    @property
    def config_file(self) -> str:
        return (self.running_flags or self.next_flags).config_file


def find(host: Host) -> Daemon:
    """It does not ask Docker, since that would start a stopped daemon through its socket."""
    unit = systemd.service(host, "docker")
    pid = unit.pid if unit.active else 0
    if not unit.exists and (written := host.peek("/var/run/docker.pid")).isdigit():
        pid = int(written) if host.peek(f"/proc/{written}/comm") == "dockerd" else 0
    running = Flags.of(systemd.running_argv(host, pid)) if pid else None
    if not unit.exists:
        return Daemon(unit, pid, running, running or Flags())
    start = systemd.next_start(host, unit)
    programs = host.glob(f"{RUNTIME_FOLDER}/*") if "DOCKER_ADD_RUNTIMES" in start.command else []
    added = [f"--add-runtime={Path(each).name}={each}" for each in programs if os.access(host.path(each), os.X_OK)]
    return Daemon(unit, pid, running, Flags.of([*start.argv, *added]))


def _docker(host: Host, *arguments: str) -> Result:
    # The local daemon, whatever root's own client settings point at.
    return host.run("docker", *arguments, env={"DOCKER_HOST": None, "DOCKER_CONTEXT": "default"})


def _json(done: Result) -> Any:
    try:
        return json.loads(done.out)
    except ValueError as error:
        done.checked()
        raise FleetError(f"The output of `docker {done.argv[1]}` is cut short, or is no JSON.") from error


@once
def live(host: Host) -> Live:
    shown = _docker(host, "info", "--format", "[{{json .Runtimes}}, {{json .DefaultRuntime}}, {{json .CgroupDriver}}]")
    shown.checked()
    runtimes, default, cgroup_driver = _json(shown)
    if not default:
        # Old clients exit 0 when no daemon answers; this one says why.
        _docker(host, "version").checked()
    return Live({name: entry.get("path", "") for name, entry in (runtimes or {}).items()}, default, cgroup_driver)


def container_of(inspected: Mapping[str, Any]) -> Container:
    settings = inspected["HostConfig"]
    environment = dict(entry.partition("=")[::2] for entry in inspected["Config"].get("Env") or [])
    by_environment = environment.get("NVIDIA_VISIBLE_DEVICES", "") not in ("", "void", "none")
    by_device = any(device["PathOnHost"].startswith("/dev/nvidia") for device in settings.get("Devices") or [])
    uses_gpu = bool(settings.get("DeviceRequests")) or by_device or (by_environment and "nvidia" in settings["Runtime"])
    labels = inspected["Config"].get("Labels") or {}
    return Container(inspected["Name"].lstrip("/"), settings["Runtime"], uses_gpu, labels)


def containers(host: Host, daemon: Daemon) -> list[Container]:
    ids = host.confirmed(lambda: dict.fromkeys(_docker(host, "ps", "--quiet").lines())) if daemon.pid else {}
    # One may end between the two commands, and inspect then fails but shows the others.
    return [container_of(each) for each in _json(_docker(host, "inspect", *ids))] if ids else []
