"""The driver's messages in this boot's kernel log."""

from __future__ import annotations

import json
import re
from dataclasses import dataclass
from enum import Enum
from typing import Any

from ..._host.host import Host

MAX_LINES = 200_000
FELL_OFF_THE_BUS = 79


class Kind(Enum):
    XID = "xid"
    SXID = "sxid"
    DRIVER_LOADED = "driver loaded"
    # Faults that the driver can log with no Xid and no address. Their values name their checks.
    RESET_LOGGED = "reset_logged"
    LINK_DISCOVERY_FAILED = "nvlink_discovery_failed"


_SLOT = r"(?P<slot>[0-9a-fA-F]{4,8}:[0-9a-fA-F]{2}:[0-9a-fA-F]{2})"
# Each is matched at a message's start: users choose the names of processes, and those appear further on.
_XID = re.compile(rf"NVRM: Xid \((?:PCI:)?{_SLOT}[^)]*\): (?P<code>[0-9]{{1,6}}),(?P<text>.*)", re.DOTALL)
_SXID = re.compile(rf"nvidia-nvswitch[0-9]+: SXid \((?:PCI:)?{_SLOT}[^)]*\): (?P<code>[0-9]{{1,6}}),(?P<text>.*)")
_FALL = re.compile(
    rf"NVRM: (?:GPU (?:at )?|The NVIDIA GPU ){_SLOT}\.[0-7]"
    r"(?::? (?:GPU )?has |\s.*installed in this system has\s+(?:NVRM: )?)fallen off the bus",
    re.DOTALL,
)
# The texts are longer than the 15 characters of a process's name.
_UNNUMBERED = {
    Kind.RESET_LOGGED: re.compile(r"NVRM: .*\[NV_ERR_RESET_REQUIRED\]"),
    Kind.LINK_DISCOVERY_FAILED: re.compile(
        r"NVRM: .*(?:postRxDetLinkMask failed|Failed to update Rx Detect Link mask)"
    ),
}


@dataclass(frozen=True)
class Event:
    # Seconds since 1970, and since the boot.
    time: float
    uptime: float
    kind: Kind
    code: int = 0
    address: str | None = None
    text: str = ""


@dataclass(frozen=True)
class Log:
    events: tuple[Event, ...] = ()
    # Why some or all of it is unknown.
    gap: str | None = None


def event_of(message: str, time: float, uptime: float) -> Event | None:
    for kind, pattern in ((Kind.XID, _XID), (Kind.SXID, _SXID)):
        if found := pattern.match(message):
            return Event(time, uptime, kind, int(found["code"]), f"{found['slot'].lower()}.0", found["text"].strip())
    if found := _FALL.match(message):
        return Event(time, uptime, Kind.XID, FELL_OFF_THE_BUS, f"{found['slot'].lower()}.0")
    for kind, pattern in _UNNUMBERED.items():
        if pattern.match(message):
            return Event(time, uptime, kind)
    return Event(time, uptime, Kind.DRIVER_LOADED) if message.startswith("NVRM: loading NVIDIA") else None


def _decoded(line: str) -> Any:
    try:
        return json.loads(line)
    except ValueError:
        return None


def _event(entry: Any) -> Event | None:
    try:
        message = entry["MESSAGE"]
        # The journal gives a message that is not plain UTF-8 as a list of bytes.
        text = message if isinstance(message, str) else bytes(list(message)).decode(errors="replace")
        return event_of(text, int(entry["__REALTIME_TIMESTAMP"]) / 1e6, int(entry["__MONOTONIC_TIMESTAMP"]) / 1e6)
    except (ValueError, KeyError, TypeError):
        return None


def parse(journal: str, is_root: bool = True) -> Log:
    """From journalctl's JSON, in which a message of several lines stays one entry."""
    lines = [line for line in journal.split("\n") if line.startswith("{")]
    if not lines:
        hint = "" if is_root else " Reading them takes root."
        return Log(gap=f"Xids were not checked: the journal shows no kernel messages.{hint}")
    cut = f"Xids before the last {MAX_LINES:,} kernel messages were not checked." if len(lines) >= MAX_LINES else None
    events, damaged = [], False
    for entry in map(_decoded, lines):
        if entry is None:
            damaged = True
        elif event := _event(entry):
            events.append(event)
    return Log(tuple(events), "Some Xids may be missed: journalctl's output is cut or damaged." if damaged else cut)


def read(host: Host, timeout: float) -> Log:
    # Not --grep, which some systems' journalctl is built without.
    options = ("--dmesg", "--output=json", "--output-fields=MESSAGE", f"--lines={MAX_LINES}", "--no-pager", "--quiet")
    done = host.run("journalctl", *options, timeout=timeout)
    if not (done.ok or done.out):
        return Log(gap=f"Xids were not checked: journalctl: {done.said[:300]}")
    log = parse(done.out, host.is_root)
    if done.ok or log.gap:
        return log
    return Log(log.events, f"Some Xids may be missed: journalctl failed with exit code {done.code}.")
