"""Decides what daemon.json and the daemon need, so that a runtime is registered, or the default, or gone."""

from __future__ import annotations

import os
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field

from .._host.errors import Refusal
from .daemon import Flags, Live
from .daemon_json import Config

STOCK = "runc"
USUAL_PROGRAMS = {"nvidia": "nvidia-container-runtime"}


@dataclass(frozen=True)
class RuntimeRequest:
    name: str = "nvidia"
    executable: str | None = None
    # None leaves the default as it is.
    default: bool | None = None
    present: bool = True


@dataclass(frozen=True)
class DockerState:
    config: Config
    # The command line now, if a daemon runs, and at its next start.
    running: Flags | None = None
    next_start: Flags = field(default_factory=Flags)
    live: Live | None = None

    @property
    def flag_runtimes(self) -> Mapping[str, str]:
        return {**(self.running.runtimes if self.running else {}), **self.next_start.runtimes}

    @property
    def default_is_a_flag(self) -> bool:
        return bool(self.next_start.default_runtime or (self.running and self.running.default_runtime))


@dataclass(frozen=True)
class Decision:
    config: Config
    program: str | None
    # The flags have changed since the daemon started, and a reload cannot follow them.
    needs_restart: bool = False
    warnings: tuple[str, ...] = ()


def same_program(one: str, other: str) -> bool:
    return os.path.join("/usr/bin", one) == os.path.join("/usr/bin", other)


def _program(request: RuntimeRequest, seen: DockerState, exists: Callable[[str], bool]) -> str:
    in_file = str((seen.config.get("runtimes") or {}).get(request.name, {}).get("path") or "")
    stays = in_file and (same_program(in_file, request.executable) if request.executable else exists(in_file))
    program = seen.flag_runtimes.get(request.name) or (
        in_file if stays else request.executable or USUAL_PROGRAMS.get(request.name)
    )
    if not program:
        raise Refusal(f"Give `executable`: the program of the runtime {request.name} is not known.")
    if not exists(program):
        raise Refusal(
            f"The runtime's program {program} does not exist. Docker would accept it, and start no container."
        )
    return program


def _wanted_default(request: RuntimeRequest, seen: DockerState) -> str | None:
    if request.present and request.default is not False:
        return request.name if request.default else None
    now = (seen.config.get("default-runtime"), seen.live and seen.live.default_runtime, seen.next_start.default_runtime)
    if request.name not in now:
        return None
    # Removing the key and reloading would change nothing.
    return next((name for name in (now[2], now[0]) if name and name != request.name), STOCK)


def decide(request: RuntimeRequest, seen: DockerState, exists: Callable[[str], bool]) -> Decision:
    if not request.present and (request.default or request.name in seen.flag_runtimes):
        cause = "it is asked to be the default" if request.default else "an --add-runtime flag of dockerd registers it"
        raise Refusal(f"The runtime {request.name} cannot be removed: {cause}.")
    config, runtimes = dict(seen.config), dict(seen.config.get("runtimes") or {})
    default, by_flag = _wanted_default(request, seen), seen.next_start.default_runtime
    if default and by_flag not in (None, default):
        raise Refusal(
            f"dockerd is started with --default-runtime {by_flag}, and would not start with a default in daemon.json "
            "as well. Change the flag; `systemctl cat docker` shows where it is set."
        )
    if default and by_flag:
        config.pop("default-runtime", None)
    elif default:
        config["default-runtime"] = default

    program = _program(request, seen, exists) if request.present else None
    if program is None:
        runtimes.pop(request.name, None)
    elif _belongs_in_file(request.name, program, config, seen):
        entry = runtimes.get(request.name, {})
        runtimes[request.name] = entry if entry.get("path") == program else {**entry, "path": program}
    # An empty key still tells a reload to drop what the daemon has.
    lingers = program is None and seen.live is not None and request.name in seen.live.runtimes
    if runtimes != (seen.config.get("runtimes") or {}) or lingers:
        # On reload, Docker 20.10 replaces the runtimes from its flags with those of the file.
        config["runtimes"] = {**{name: {"path": path} for name, path in seen.flag_runtimes.items()}, **runtimes}

    overruled = program and request.executable and not same_program(program, request.executable)
    warnings = [f"dockerd's own flag gives {request.name} the program {program}, which is kept."] if overruled else []
    return Decision(config, program, _beyond_reload(request, program, config, seen), tuple(warnings))


def _beyond_reload(request: RuntimeRequest, program: str | None, config: Config, seen: DockerState) -> bool:
    if not seen.live or not unmet(request, program, seen.live):
        return False
    default_differs = _wanted_default(request, seen) not in (None, seen.live.default_runtime)
    # A daemon that has the flag rejects a file with the key.
    clashes = bool(seen.running and seen.running.default_runtime and "default-runtime" in config)
    return clashes or (seen.default_is_a_flag and default_differs)


def _belongs_in_file(name: str, program: str, config: Config, seen: DockerState) -> bool:
    return (
        name not in seen.next_start.runtimes
        # The file's entry wins over the flag's.
        or name in (config.get("runtimes") or {})
        # Docker 20.10 does not start with a default in the file and its runtime only in a flag.
        or config.get("default-runtime") == name
        or (seen.live is not None and seen.live.runtimes.get(name) != program)
    )


def unmet(request: RuntimeRequest, program: str | None, live: Live) -> str | None:
    """How the running daemon differs from the request."""
    registered = live.runtimes.get(request.name)
    if program is None and registered is not None:
        return f"still has the runtime {request.name}"
    if program is not None and not same_program(registered or "", program):
        return f"has no runtime {request.name} with the program {program}"
    if request.default is not None and request.default != (live.default_runtime == request.name):
        return f"has the default runtime {live.default_runtime}"
    return None
