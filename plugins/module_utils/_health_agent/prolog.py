"""A quick check before a Slurm job starts. On an unhealthy node the job goes back to the queue."""

from __future__ import annotations

import re
import time
from collections.abc import Callable

from .._host.errors import FleetError
from .._host.host import Host
from .._nvidia.gpu import facts
from .._nvidia.health import kernel_log
from .._nvidia.health.findings import Finding
from .._nvidia.health.observation import Observation
from .._slurm.client import slurm_cli
from . import verdict, watch
from .config import Config

READ_SECONDS = 3
# For slurmd to learn of a requeue.
REVOKE_SECONDS = 2


def _errors(host: Host, config: Config) -> list[Finding]:
    # With an uptime of 0 the fabric and its links are left to the timer, as is all that takes a second sample.
    seen = Observation(facts.read(host, READ_SECONDS), kernel_log.read(host, READ_SECONDS), uptime=0)
    # A mismatch may pass too, but not in time for this job.
    errors = watch.new_errors(host, seen, config)
    return [each for each in errors if each.check not in watch.TRANSIENT or each.check == "version_mismatch"]


def _scontrol(host: Host, *arguments: str) -> str:
    return slurm_cli.slurm(host, "scontrol", *arguments).checked()


def _requeue(host: Host, job: str, node: str, log: Callable[[str], None]) -> bool:
    """Whether the prolog must fail. Failing alone would hold a batch job until someone releases it, or cancel it."""
    fields = "--Format=JobID:|,BatchFlag:|,Requeue:|,BatchHost:|,JobArrayID:"
    shown = slurm_cli.lines(host, "squeue", "--all", "--noheader", f"--jobs={job}", fields)
    found = re.search(rf"(?m)^{job}\|([0-9]+)\|([0-9]+)\|(\S*)\|([0-9_+]+) *$", shown)
    if not found:
        raise FleetError(f"Job {job} is not in the queue.")
    # One task of an array has the id of the whole array, which would requeue the tasks that run on other nodes too.
    job = found[4]
    if found[1] == "0":
        log(f"Job {job} is interactive and cannot wait, so it is turned away.")
        return True
    forbidden = found[2] == "0"
    if forbidden and found[3] != node:
        log(f"Job {job} goes on: it forbids a requeue, and its script may have begun on {found[3]}.")
        return False
    if forbidden:
        _scontrol(host, "update", f"jobid={job}", "requeue=1")
    try:
        _scontrol(host, "requeue", job)
    finally:
        if forbidden:
            _scontrol(host, "update", f"jobid={job}", "requeue=0")
    log(f"Job {job} is back in the queue.")
    time.sleep(REVOKE_SECONDS)
    return False


def rejects_job(host: Host, config: Config, job: str, node: str, log: Callable[[str], None]) -> bool:
    with watch.checks_allowed(host) as allowed:
        errors = _errors(host, config) if allowed else []
    if not errors:
        return False
    for finding in errors:
        log(verdict.sentence(finding))
    outcome = watch.drain(host, errors, config, timeout=10)
    log(outcome.message)
    if not re.fullmatch(r"[0-9]+", job):
        raise FleetError("SLURM_JOB_ID names no job.")
    return outcome.out_of_service and _requeue(host, job, node, log)
