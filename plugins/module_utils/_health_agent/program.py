"""The command gpufleet-health."""

# This is a program and no module, so it may print and exit.
# pylint: disable=ansible-bad-function
from __future__ import annotations

import argparse
import sys
import syslog

from .._host.errors import FleetError, Refusal
from .._host.host import Host
from . import config, prolog, verdict, watch
from .config import Config

UNHEALTHY, FAILED = 1, 2
COMMANDS = {
    "status": "print the findings, and exit with 1 if one is an error",
    "repaired": "the same, and if only old kernel messages are left, stop counting them",
    "check": "drain the host if it is unhealthy, as the timer does",
    "prolog": "what Slurm's prolog runs",
}


def _installed(host: Host) -> Config:
    if found := config.installed(host):
        return found
    raise Refusal(f"{config.PATH} is missing. The role gpu_health writes it.")


def _show(host: Host, repaired: bool) -> int:
    health = verdict.current(host, repaired)
    for finding in health.findings:
        print(f"{finding.severity} {finding.check}: {verdict.sentence(finding)}")
    for gap in health.unchecked:
        print(f"unchecked: {gap}")
    if reason := verdict.known_state(host).drained_for:
        print(f"drained for: {reason}")
    print("healthy" if health.healthy else "unhealthy")
    return 0 if health.healthy else UNHEALTHY


def _log(line: str) -> None:
    """slurmd drops what a prolog prints."""
    syslog.openlog("gpufleet-health")
    syslog.syslog(syslog.LOG_WARNING, line)


def main(host: Host, arguments: list[str]) -> int:
    parser = argparse.ArgumentParser(prog="gpufleet-health", description="Checks this host's GPUs.")
    commands = parser.add_subparsers(dest="command", required=True)
    for name, purpose in COMMANDS.items():
        commands.add_parser(name, help=purpose)
    command = parser.parse_args(arguments).command
    try:
        if command == "prolog":
            job, node = host.variable("SLURM_JOB_ID"), host.variable("SLURMD_NODENAME")
            return config.REJECT_JOB if prolog.rejects_job(host, _installed(host), job, node, _log) else 0
        if command == "check":
            for line in watch.check(host, _installed(host)):
                print(line, flush=True)
            return 0
        return _show(host, repaired=command == "repaired")
    except (FleetError, OSError) as error:
        message = f"{error} Run it as root." if isinstance(error, PermissionError) else str(error)
        print(message, file=sys.stderr)
        if command == "prolog":
            _log(message)
        return FAILED
