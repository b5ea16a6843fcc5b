"""The table and the counts with which a run ends."""

from __future__ import annotations

import textwrap
from collections import Counter
from typing import Any

from ...module_utils._host import wording
from .run_state import HostProgress, RunState

# Hosts with nothing to add to their outcome are listed up to this many.
PLAIN_ROWS = 50


def duration(seconds: float) -> str:
    minutes, rest = divmod(round(seconds), 60)
    return f"{minutes // 60} h {minutes % 60:02} min" if minutes >= 60 else f"{minutes} min {rest:02} s"


def seconds_out(host: HostProgress, now: float) -> int:
    return round(host.seconds_out + (0 if host.out_since is None else now - host.out_since))


def counts(ledger: RunState) -> str:
    found = Counter(host.outcome for host in ledger.hosts.values())
    listed = ", ".join(f"{count:,} {outcome}" for outcome, count in found.most_common())
    return f"{wording.counted(len(ledger.hosts), 'host')}: {listed}"


def _notes(hosts: list[HostProgress]) -> list[str]:
    lines = map(wording.one_line, wording.by_message({host.name: host.note for host in hosts if host.note}))
    wrapper = textwrap.TextWrapper(120, subsequent_indent="    ", break_on_hyphens=False, break_long_words=False)
    return [part for line in lines for part in wrapper.wrap(line)]


def table(ledger: RunState, now: float) -> list[str]:
    hosts = sorted(ledger.hosts.values(), key=lambda host: (not host.failed, not host.note, not seconds_out(host, now)))
    told = sum(bool(host.failed or host.note or seconds_out(host, now)) for host in hosts)
    shown = hosts[: told + PLAIN_ROWS]
    rows = [("HOST", "RESULT", "OUT FOR", "CHANGE")]
    for host in shown:
        out = seconds_out(host, now)
        rows.append((host.name, host.outcome, duration(out) * bool(out), host.upgrade.change))
    kept = [index for index in range(len(rows[0])) if any(row[index] for row in rows[1:])]
    lines = wording.columns([[row[index] for index in kept] for row in rows])
    lines += wording.rest(len(hosts) - len(shown), "host")
    notes = _notes(hosts)
    return ["", *lines, *[""] * bool(notes), *notes, "", counts(ledger), ""]


def failure(ledger: RunState) -> str:
    failed = [f"{host.name} ({host.outcome})" for host in ledger.hosts.values() if host.failed]
    listed = f"The table above says what went wrong with {wording.some(failed)}." * bool(failed)
    return f"{ledger.stopped} {listed}".strip()


def summary(ledger: RunState, now: float) -> dict[str, Any]:
    return {
        "counts": dict(Counter(host.outcome for host in ledger.hosts.values())),
        "hosts": {
            host.name: {
                "result": host.outcome,
                "seconds_out": seconds_out(host, now),
                "note": host.note,
                "change": host.upgrade.change,
            }
            for host in ledger.hosts.values()
        },
    }
