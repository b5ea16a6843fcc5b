"""What the role gpu_health would do, and doing it. systemd is never reloaded: it reads a new unit when that starts."""

from __future__ import annotations

import os
import time
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

from .._host import stored, systemd
from .._host.errors import Refusal
from .._host.host import Host
from .._host.plan import FileChange, Plan, Step
from .._host.report import Report
from .._nvidia.gpu import pci
from .._nvidia.health import kernel_log, xids
from .._nvidia.health.findings import ERROR
from . import bundle, config, layout, state
from .config import REPORT, Config
from .layout import TIMER

# The timer has read a kernel message by then.
SEEN_AFTER_SECONDS = 300


@dataclass(frozen=True)
class HealthRequest:
    config: Config
    present: bool = True

    @classmethod
    def of(cls, given: Mapping[str, Any]) -> HealthRequest:
        checks = {name: given[name] for name in config.CHECK_OPTIONS}
        checks |= {name: given[name] or None for name in ("expected_gpus", "expected_pcie_width")}
        return cls(Config.of(given["action"], checks, given["aws_environment"]), given["state"] == "present")


def _wanted(host: Host, request: HealthRequest) -> dict[str, bytes | None]:
    """The files, in an order in which none calls one that is not there yet. None removes a file."""
    texts = {str(config.PATH): request.config.text, **layout.scripts(host), **layout.units()}
    if not request.present:
        # slurm.conf may still name the hooks. Without the command they do nothing.
        gone = [*(path for path in texts if path not in layout.HOOKS), layout.ZIPAPP]
        return {path: None for path in gone if host.realpath(path) != os.devnull}
    wanted = {layout.ZIPAPP: bundle.build(), **{path: text.encode() for path, text in texts.items()}}
    # A link to /dev/null is someone's mask.
    return {path: data for path, data in wanted.items() if host.realpath(path) != os.devnull}


def _mode(path: str) -> int:
    return 0o755 if path in (layout.COMMAND, *layout.HOOKS) else 0o644


def _differing(host: Host, request: HealthRequest) -> dict[str, bytes | None]:
    def differs(path: str, data: bytes | None) -> object:
        return host.read_bytes(path) != data or (data and host.path(path).stat().st_mode & 0o777 != _mode(path))

    return {path: data for path, data in _wanted(host, request).items() if differs(path, data)}


def _state_is_usable(host: Host) -> bool:
    try:
        state.load(host)
    except stored.Damaged:
        return False
    return host.exists(state.PATH)


def _old_message_would_drain(host: Host, wanted: Config) -> bool:
    """A new program knows more faults than the one that has been reading the log, and they may be long repaired."""
    settings = state.load(host).for_drains(wanted.settings)
    events = xids.unrepaired(kernel_log.read(host, settings.timeout).events, settings.repaired_at)
    old = xids.findings(event for event in events if event.time < time.time() - SEEN_AFTER_SECONDS)
    return any(settings.severities.get(each.check, each.severity) == ERROR for each in old)


def _check_count(host: Host, wanted: Config) -> None:
    """A wrong count in a group's variables would drain the whole group. An image's builder has no GPU at all."""
    expected = wanted.settings.expected_gpus or 0
    count = sum(each.is_gpu and not each.passed_through for each in pci.read(host)) if expected else 0
    if not 0 < count < expected or wanted.action == REPORT:
        return
    before = config.usable(host)
    if not before or before.action == REPORT or before.settings.expected_gpus != expected:
        raise Refusal(
            f"gpu_health_expected_gpus is {expected} and this host has {count}, so the check would drain it at once. "
            "Correct the number. If a GPU is really missing, drain the host and repair it."
        )


@dataclass(frozen=True)
class Install(Step):
    request: HealthRequest
    sets_baseline: bool = False
    starts_timer: bool = False

    def run(self, host: Host, report: Report) -> None:
        if self.sets_baseline:
            _set_baseline(host)
        if not self.request.present and systemd.service(host, TIMER).exists:
            systemd.control(host, "stop", TIMER)
            host.run("systemctl", "disable", "--no-reload", TIMER)
        for path, data in _differing(host, self.request).items():
            if data is None:
                host.remove(path)
            else:
                host.replace(path, data, _mode(path))
                host.path(path).chmod(_mode(path))
        if self.starts_timer:
            host.run("systemctl", "enable", "--no-reload", TIMER).checked()
            systemd.control(host, "start", TIMER)


def plan(host: Host, request: HealthRequest) -> Plan:
    result, timer, step = Plan(), systemd.service(host, TIMER), Install(request)
    if request.present:
        _check_count(host, request.config)
    elif timer.active:
        result.add(f"stop {TIMER}")
    differing = _differing(host, request)
    for path, data in differing.items():
        result.add(f"{'remove' if data is None else 'write'} {path}")
        if data and path == str(config.PATH):
            before = (host.read_bytes(path) or b"").decode(errors="replace")
            result.diffs.append(FileChange(path, before, data.decode()))
    if request.present:
        needs_baseline = str(config.PATH) in differing or not _state_is_usable(host)
        if needs_baseline or (layout.ZIPAPP in differing and _old_message_would_drain(host, request.config)):
            result.add("let only kernel messages from now on cause a drain")
            step = replace(step, sets_baseline=True)
        if timer.masked:
            result.warnings.append(f"Someone has masked {TIMER}, so nothing checks the GPUs between jobs.")
        elif not timer.runs_and_returns:
            result.add(f"start {TIMER}")
            step = replace(step, starts_timer=True)
    if result.changes:
        result.steps.append(step)
    return result


def _set_baseline(host: Host) -> None:
    """The fault behind an old message may have been repaired long ago. If not, nvidia-smi still shows the fault."""
    if not _state_is_usable(host):
        host.remove(state.PATH)
    with state.changing(host) as known:
        state.save(host, replace(known, handled_at=time.time()))
