"""systemd services: their state, and the command line that they have now and would get at their next start."""

from __future__ import annotations

import re
import shlex
import time
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from . import envfile
from .errors import FleetError, Refusal
from .host import Host, once

# A drop-in in a later folder hides one of the same name in an earlier folder.
UNIT_FOLDERS = ("/lib/systemd/system", "/usr/lib/systemd/system", "/run/systemd/system", "/etc/systemd/system")
# As sd_booted(3) tells that systemd runs.
RUNS_IF_PRESENT = Path("/run/systemd/system")


@dataclass(frozen=True)
class Service:
    name: str
    exists: bool = False
    active: bool = False
    disabled: bool = False
    masked: bool = False
    pid: int = 0
    unit_file: str = ""

    @property
    def runs_and_returns(self) -> bool:
        """Running now, and after a reboot."""
        return self.active and not self.disabled


@dataclass(frozen=True)
class Start:
    command: str
    environment: Mapping[str, str]
    environment_files: tuple[str, ...]

    @property
    def argv(self) -> list[str]:
        words: list[str] = []
        for word in split(self.command):
            if re.fullmatch(r"\$\w+", word):
                words += split(self.environment.get(word[1:], ""))
            else:
                words.append(re.sub(r"\$\{(\w+)\}", lambda found: self.environment.get(found[1], ""), word))
        return words


def split(text: str) -> list[str]:
    try:
        return shlex.split(text)
    except ValueError as error:
        raise Refusal(f"Cannot read the service options {text[:200]!r}: {error}.") from error


@once
def service(host: Host, name: str) -> Service:
    shown = host.run("systemctl", "show", "--property=LoadState,ActiveState,MainPID,FragmentPath", name)
    # It always fails in an image builder with no systemd, and without D-Bus for all but root, who alone changes hosts.
    if shown.timed_out or (host.is_root and host.path(RUNS_IF_PRESENT).is_dir()):
        shown.checked()
    values = dict(line.split("=", 1) for line in shown.out.splitlines() if "=" in line)
    # In a chroot systemctl also prints nothing and exits 0, but it says why.
    if shown.ok and not shown.err and not (shown.out.endswith("\n") and {"LoadState", "ActiveState"} <= set(values)):
        raise FleetError(f"The output of `systemctl show {name}` is cut short.")
    exists = values.get("LoadState", "not-found") != "not-found"
    return Service(
        name,
        exists=exists,
        active=values.get("ActiveState") in ("active", "reloading"),
        # `show` keeps the former answer until a daemon-reload, which we avoid.
        disabled=exists and host.run("systemctl", "is-enabled", name).out.strip() == "disabled",
        masked=values.get("LoadState") == "masked",
        pid=int(values.get("MainPID", 0)),
        unit_file=values.get("FragmentPath", ""),
    )


def started_at(host: Host, name: str) -> float:
    """When its latest start began, on the clock of files."""
    shown = host.run("systemctl", "show", "--property=InactiveExitTimestampMonotonic", name).checked()
    return time.time() - time.monotonic() + int(shown.partition("=")[2]) / 1e6


def running_argv(host: Host, pid: int) -> list[str]:
    return [word for word in host.peek(f"/proc/{pid}/cmdline").split("\0") if word]


def next_start(host: Host, unit: Service) -> Start:
    """From the files on disk: systemd's own copy may be older than what the next boot will read."""
    found = (path for folder in UNIT_FOLDERS for path in host.glob(f"{folder}/{unit.name}.service.d/*.conf"))
    drop_ins = {Path(path).name: path for path in found}
    texts = [host.peek(unit.unit_file), *(host.peek(drop_ins[name]) for name in sorted(drop_ins))]
    settings: dict[str, list[str]] = {"ExecStart": [], "Environment": [], "EnvironmentFile": []}
    uncommented = re.sub(r"(?m)^[ \t]*[#;].*\n?", "", "\n".join(texts))
    for line in uncommented.replace("\\\n", " ").splitlines():
        key, _equals, value = (part.strip() for part in line.partition("="))
        if key in settings:
            settings[key] = [*settings[key], value] if value else []
    environment = dict(word.split("=", 1) for line in settings["Environment"] for word in split(line) if "=" in word)
    paths = tuple(path.lstrip("-") for path in settings["EnvironmentFile"])
    for path in paths:
        environment.update(envfile.parse(host.peek(path)))
    return Start(" ".join(settings["ExecStart"]), environment, paths)


def recent_log(host: Host, name: str) -> str:
    return host.run("journalctl", "--unit", name, "--lines=8", "--output=cat", "--no-pager").out.strip()


def control(host: Host, verb: str, name: str) -> None:
    # Earlier failures would count against the unit's start limit.
    host.run("systemctl", "reset-failed", name)
    done = host.run("systemctl", verb, name, timeout=360)
    if not done.ok:
        raise FleetError(f"Cannot {verb} {name}: {done.said}\n{recent_log(host, name)}")


def reload(host: Host) -> None:
    """It can cut running containers off from their GPUs."""
    host.run("systemctl", "daemon-reload").checked()


def reload_for(host: Host, name: str) -> None:
    """Only if that unit's files have changed."""
    if "yes" in host.run("systemctl", "show", "--property=NeedDaemonReload", name).checked():
        reload(host)


def enable(host: Host, unit: Service) -> bool:
    if unit.disabled:
        host.run("systemctl", "enable", "--no-reload", unit.name).checked()
    return unit.disabled


def keep_running(host: Host, name: str) -> bool:
    """Start and enable a service; true if that changed anything."""
    unit = service(host, name)
    enable(host, unit)
    if not unit.active:
        control(host, "start", name)
    return not unit.runs_and_returns


def shutting_down(host: Host) -> bool:
    return host.run("systemctl", "is-system-running").out.strip() == "stopping"
