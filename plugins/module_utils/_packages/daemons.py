"""The packages whose scripts restart a daemon, and the work that runs under those daemons."""

from __future__ import annotations

import re
from collections.abc import Iterable

from .._host import systemd, wording
from .._host.errors import Refusal
from .._host.host import Host

OF_SLURM = re.compile(r"slurmd|slurm(-smd)?-slurmd|munge")
OF_DOCKER = re.compile(r"docker(\.io|-ce)?|containerd(\.io)?")


def is_daemon(package: str) -> bool:
    return bool(OF_SLURM.fullmatch(package) or OF_DOCKER.fullmatch(package))


def _jobs(host: Host) -> list[str]:
    """From the processes, since a half-installed Slurm may not be able to ask its controller."""
    titles = (host.peek(path) for path in host.glob("/proc/[0-9]*/cmdline"))
    steps = (re.match(r"slurmstepd: \[([0-9]+)\.", title) for title in titles)
    return sorted({f"Slurm job {step[1]}" for step in steps if step})


def _containers(host: Host, with_tasks: bool) -> list[str]:
    # Asking a stopped Docker would start it.
    if not systemd.service(host, "docker").active:
        return []
    layout = '{{.Names}} {{.Label "com.amazonaws.ecs.task-arn"}}'
    listed = host.run("docker", "ps", "--format", layout, env={"DOCKER_HOST": None, "DOCKER_CONTEXT": "default"})
    rows = (line.partition(" ") for line in listed.lines())
    # systemd starts the ECS agent again.
    return [f"container {name}" for name, _space, task in rows if name != "ecs-agent" and (with_tasks or not task)]


def refuse_under_work(host: Host, unfinished: Iterable[str], command: str, drained_first: bool = False) -> None:
    """`command` finishes these packages. `drained_first` leaves out the work that a drain waits for."""
    names = sorted(filter(is_daemon, unfinished))
    work = _jobs(host) if any(map(OF_SLURM.fullmatch, names)) and not drained_first else []
    if any(map(OF_DOCKER.fullmatch, names)):
        work += _containers(host, with_tasks=not drained_first)
    if work:
        raise Refusal(
            f"An earlier install of {', '.join(names)} was interrupted. Finishing it restarts the service under "
            f"{wording.some(work)}. Run again when that work has ended, or run `{command}` yourself."
        )
