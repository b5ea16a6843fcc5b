"""The measures, and their aims. docs/speed.md has the method."""

from __future__ import annotations

import tempfile
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from lab import package
from lab.bench import cloud
from lab.bench.costs import in_turns
from lab.bench.fleet import AUDIT, PING, SITE, Fleet
from lab.cloud import control
from lab.shell import step


@dataclass(frozen=True)
class Figure:
    title: str
    ours: float
    baseline: float
    unit: str
    aim: float | None = None

    def __str__(self) -> str:
        ratio = self.ours / self.baseline
        verdict = f"aim {self.aim:g}: {'met' if ratio <= self.aim else 'MISSED'}" if self.aim else ""
        return f"{self.title:64} {self.ours:8.3g} / {self.baseline:<6.3g}{self.unit:3} = {ratio:5.2f}  {verdict}"


def _site(fleet: Fleet) -> Iterator[Figure]:
    ours, ping = in_turns(partial(fleet.play, SITE, 1), partial(fleet.play, PING, 1), turns=9)
    yield Figure("site on a converged Slurm node / ping", ours.seconds, ping.seconds, "s", 1.9)
    yield Figure("  the controller's CPU alone", ours.cpu_seconds, ping.cpu_seconds, "s")


def _further_hosts(fleet: Fleet) -> Iterator[Figure]:
    for name, playbook in (("site", SITE), ("audit_fleet", AUDIT)):
        ours, ping = in_turns(partial(fleet.further_host, playbook), partial(fleet.further_host, PING), turns=3)
        yield Figure(
            f"{name}, controller CPU for each further host / ping", ours.cpu_seconds, ping.cpu_seconds, "s", 1.4
        )


def _module_runs(fleet: Fleet) -> Iterator[Figure]:
    yield Figure("module runs on a node from bare to registered", fleet.module_runs(), 1, "", 8)


def _growth(fleet: Fleet) -> Iterator[Figure]:
    for name, playbook in (("site", SITE), ("audit_fleet", AUDIT)):
        large, small = (fleet.play(playbook, hosts).per(hosts) for hosts in (500, 50))
        yield Figure(f"{name}, controller CPU a host, 500 hosts / 50", large.cpu_seconds, small.cpu_seconds, "s", 1.2)
        yield Figure(f"{name}, controller memory a host, 500 hosts / 50", large.peak_mb, small.peak_mb, "MB", 1.2)


def _reports(fleet: Fleet) -> Iterator[Figure]:
    fleet.play(AUDIT, 2)
    report = partial(fleet.report, fleet.audited())
    large, small = in_turns(partial(report, 5000), partial(report, 500), turns=3)
    yield Figure("the audit's reports, 5,000 hosts / 500", large.seconds, small.seconds, "s", 12)
    yield Figure("  memory at 5,000 / 1 GB", large.peak_mb / 1000, 1, "GB", 1)


def _pcluster(fleet: Fleet) -> Iterator[Figure]:
    control.up()
    ours, theirs = in_turns(partial(cloud.module, fleet.folder), cloud.pcluster, turns=9)
    control.down()
    yield Figure("pcluster_fleet, nothing to do / describe-compute-fleet", ours.seconds, theirs.seconds, "s", 0.5)


MEASURES = {
    "modules": _module_runs,
    "site": _site,
    "hosts": _further_hosts,
    "growth": _growth,
    "reports": _reports,
    "pcluster": _pcluster,
}


def main(names: Sequence[str]) -> None:
    figures: list[Figure] = []
    with tempfile.TemporaryDirectory() as folder, package.in_use():
        fleet = Fleet(Path(folder))
        if set(names) != {"pcluster"}:
            fleet.converge()
        for name in names:
            with step(f"Measuring {name}"):
                figures += MEASURES[name](fleet)
    print("", *figures, sep="\n")
