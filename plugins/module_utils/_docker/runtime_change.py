"""Changes a runtime as one transaction: edit, reload, confirm with the daemon, or put the file back."""

from __future__ import annotations

import re
import signal
from collections.abc import Collection
from dataclasses import dataclass
from enum import Enum

from .._host import systemd, wording
from .._host.commands import wait_for
from .._host.errors import FleetError, Refusal
from .._host.host import Host
from .._host.plan import FileChange
from . import daemon, daemon_json, runtime
from .daemon import Daemon
from .runtime import Decision, DockerState, RuntimeRequest

CONFIRM_SECONDS = 15


class Action(str, Enum):
    START = "start"
    RELOAD = "reload"
    __str__ = str.__str__


@dataclass(frozen=True)
class Change:
    request: RuntimeRequest
    decision: Decision
    daemon: Daemon
    path: str
    # None if the file stays as it is.
    text: str | None
    diff: FileChange
    action: Action | None

    @property
    def changed(self) -> bool:
        return self.text is not None or self.action is not None


def prepare(
    host: Host,
    request: RuntimeRequest,
    config_file: str | None = None,
    reload: bool = True,
    planned_programs: Collection[str] = (),
) -> Change:
    """Only reads. The `planned_programs` will be installed before the change is applied."""
    name = request.name
    if not re.fullmatch(r"[a-z0-9][a-z0-9_.-]*", name) or name == runtime.STOCK:
        raise Refusal(f"A runtime's name is made of a-z, 0-9 and _.-, and is not runc: {name[:80]!r} will not do.")
    found = daemon.find(host)
    path = config_file or found.config_file
    if host.realpath(path) != host.realpath(found.config_file):
        if reload:
            raise Refusal(f"Docker reads {found.config_file}, not {path}. To edit the file only, set reload to false.")
        found = Daemon(systemd.Service("docker"))
    former = host.read(path)
    live = daemon.live(host) if reload and found.pid else None
    seen = DockerState(daemon_json.parse(former, path), found.running_flags, found.next_flags, live)

    def exists(program: str) -> bool:
        return bool(host.which(program)) or any(runtime.same_program(program, each) for each in planned_programs)

    decision = runtime.decide(request, seen, exists)
    containers = daemon.containers(host, found) if reload and not request.present else []
    if users := [each.name for each in containers if each.runtime == name]:
        raise Refusal(f"The containers {wording.some(users)} run with {name}, and could not restart without it.")
    text = daemon_json.render(decision.config, former) if decision.config != seen.config else None
    diff = FileChange(path, daemon_json.managed_part(seen.config), daemon_json.managed_part(decision.config))
    action = None
    if reload and not live and request.present:
        if not (found.unit.exists or "dockerd" in planned_programs) or found.unit.masked:
            raise Refusal("No Docker daemon runs or can be started here. To edit the file only, set reload to false.")
        action = Action.START
    elif live and not decision.needs_restart and runtime.unmet(request, decision.program, live):
        action = Action.RELOAD
    return Change(request, decision, found, path, text, diff, action)


def _activate(host: Host, change: Change) -> None:
    if change.action is Action.START:
        systemd.control(host, "start", "docker")
    else:
        host.kill(change.daemon.pid, signal.SIGHUP)
    # Docker answers a rejected reload with nothing but a line in its log.
    request, program = change.request, change.decision.program
    if differs := wait_for(lambda: runtime.unmet(request, program, daemon.live(host)), CONFIRM_SECONDS, 0.3):
        complaints = [line for line in systemd.recent_log(host, "docker").splitlines() if "level=error" in line]
        raise FleetError(f"Docker rejected {change.path} and {differs}. {' '.join(complaints[-1:])}")


def apply(host: Host, change: Change) -> None:
    edits = host.edits()
    if change.text is not None:
        edits.write(change.path, change.text.encode())
    try:
        if change.action:
            _activate(host, change)
    except FleetError as error:
        edits.undo()
        raise FleetError(f"{error}\n{change.path} is as it was before.") from error
