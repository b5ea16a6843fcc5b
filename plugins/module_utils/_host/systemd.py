"""systemd services: their state, and the command line that they have now and would get at their next start."""

from __future__ import annotations

import os
import re
import shlex
import time
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from . import envfile, files, snapshot
from .commands import run
from .errors import FleetError, Refusal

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


@snapshot.once
def service(name: str) -> Service:
    shown = run("systemctl", "show", "--property=LoadState,ActiveState,MainPID,FragmentPath", name)
    # It always fails in an image builder with no systemd, and without D-Bus for all but root, who alone changes hosts.
    if shown.timed_out or (os.geteuid() == 0 and RUNS_IF_PRESENT.is_dir()):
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
        disabled=exists and run("systemctl", "is-enabled", name).out.strip() == "disabled",
        masked=values.get("LoadState") == "masked",
        pid=int(values.get("MainPID", 0)),
        unit_file=values.get("FragmentPath", ""),
    )


def started_at(name: str) -> float:
    """When its latest start began, on the clock of files."""
    shown = run("systemctl", "show", "--property=InactiveExitTimestampMonotonic", name).checked()
    return time.time() - time.monotonic() + int(shown.partition("=")[2]) / 1e6


def running_argv(pid: int) -> list[str]:
    return [word for word in files.peek(f"/proc/{pid}/cmdline").split("\0") if word]


def next_start(unit: Service) -> Start:
    """From the files on disk: systemd's own copy may be older than what the next boot will read."""
    drop_ins = {
        path.name: path for folder in UNIT_FOLDERS for path in Path(folder).glob(f"{unit.name}.service.d/*.conf")
    }
    texts = [files.peek(unit.unit_file), *(files.peek(drop_ins[name]) for name in sorted(drop_ins))]
    settings: dict[str, list[str]] = {"ExecStart": [], "Environment": [], "EnvironmentFile": []}
    uncommented = re.sub(r"(?m)^[ \t]*[#;].*\n?", "", "\n".join(texts))
    for line in uncommented.replace("\\\n", " ").splitlines():
        key, _, value = (part.strip() for part in line.partition("="))
        if key in settings:
            settings[key] = [*settings[key], value] if value else []
    environment = dict(word.split("=", 1) for line in settings["Environment"] for word in split(line) if "=" in word)
    paths = tuple(path.lstrip("-") for path in settings["EnvironmentFile"])
    for path in paths:
        environment.update(envfile.parse(files.peek(path)))
    return Start(" ".join(settings["ExecStart"]), environment, paths)


def last_words(name: str) -> str:
    return run("journalctl", "--unit", name, "--lines=8", "--output=cat", "--no-pager").out.strip()


def control(verb: str, name: str) -> None:
    # Earlier failures would count against the unit's start limit.
    run("systemctl", "reset-failed", name)
    done = run("systemctl", verb, name, timeout=360)
    if not done.ok:
        raise FleetError(f"Cannot {verb} {name}: {done.said}\n{last_words(name)}")


def reload() -> None:
    """It can cut running containers off from their GPUs."""
    run("systemctl", "daemon-reload").checked()


def reload_for(name: str) -> None:
    """Only if that unit's files have changed."""
    if "yes" in run("systemctl", "show", "--property=NeedDaemonReload", name).checked():
        reload()


def enable(unit: Service) -> bool:
    if unit.disabled:
        run("systemctl", "enable", "--no-reload", unit.name).checked()
    return unit.disabled


def keep_running(name: str) -> bool:
    """Start and enable a service; true if that changed anything."""
    unit = service(name)
    enable(unit)
    if not unit.active:
        control("start", name)
    return not unit.runs_and_returns


def shutting_down() -> bool:
    return run("systemctl", "is-system-running").out.strip() == "stopping"
