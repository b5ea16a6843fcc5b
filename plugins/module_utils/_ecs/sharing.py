"""The two ways to share a GPU, as a host has them: the MPS daemon, and Docker's flag on the ECS images."""

from __future__ import annotations

import re

from .._host import envfile, files, systemd
from .._host.host import Host
from .._host.versions import Version

DOCKER_OPTIONS = "/etc/sysconfig/docker"
FLAG = "--default-runtime nvidia"
# The agent looks for this program and for this unit's being enabled, when it starts.
MPS_PROGRAM, MPS = "/usr/bin/nvidia-cuda-mps-control", "nvidia-mps"
MPS_FILE = f"/etc/systemd/system/{MPS}.service"
MPS_UNIT = f"""{files.MANAGED}
[Unit]
Description=MPS daemon for ECS tasks that share a GPU
After=nvidia-persistenced.service
Before=ecs.service

[Service]
Environment=CUDA_MPS_PIPE_DIRECTORY=/run/mps-ecs
ExecStart={MPS_PROGRAM} -f -multiuser-server
Restart=always

[Install]
WantedBy=multi-user.target
"""
FIRST_AGENT_WITH_MPS = Version.of("1.107.0")


def with_flag(text: str, wanted: bool) -> str:
    """Someone's other default stays, unless nvidia is to take its place."""
    options = envfile.parse(text).get("OPTIONS", "")
    flags = r"(^|\s+)--default-runtime[=\s]+"
    if wanted == bool(re.search(flags + r"nvidia(\s|$)", options)):
        return text
    others = re.sub(flags + r"\S+", "", options)
    return envfile.assign(text, "OPTIONS", (f"{others} {FLAG}" if wanted else others).strip())


def options_apply(host: Host, docker: systemd.Service) -> bool:
    start = systemd.next_start(host, docker) if docker.exists else None
    return bool(start and DOCKER_OPTIONS in start.environment_files and "$OPTIONS" in start.command)


def mps_differs(host: Host, wanted: bool) -> bool:
    unit = systemd.service(host, MPS)
    if wanted:
        return not (unit.exists and unit.runs_and_returns)
    return unit.exists and (unit.active or not (unit.disabled or unit.masked))


def set_mps(host: Host, wanted: bool) -> None:
    if wanted and not systemd.service(host, MPS).exists:
        host.replace(MPS_FILE, MPS_UNIT.encode())
    if wanted:
        systemd.keep_running(host, MPS)
    else:
        host.run("systemctl", "disable", "--no-reload", MPS).checked()
        systemd.control(host, "stop", MPS)
