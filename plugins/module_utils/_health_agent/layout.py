"""The files that the role gpu_health puts on a host."""

from __future__ import annotations

import os
import shlex
import sys

from .._host.files import MANAGED
from .._host.host import Host
from .config import REJECT_JOB

ZIPAPP = "/usr/local/lib/gpufleet/health.pyz"
COMMAND = "/usr/local/sbin/gpufleet-health"
PROLOG, HEALTH_CHECK = HOOKS = ("/usr/local/sbin/gpufleet-prolog", "/usr/local/sbin/gpufleet-health-hook")
SERVICE, TIMER = "gpufleet-health.service", "gpufleet-health.timer"
UNIT_FOLDER = "/etc/systemd/system"

# No setting shows in a unit, since a changed unit would need a daemon-reload. So their wording stays too.
_SERVICE = f"""{MANAGED}
[Unit]
Description=Check the GPUs, and drain this host if one is sick
ConditionPathExists={COMMAND}
StartLimitIntervalSec=0

[Service]
Type=oneshot
ExecStart={COMMAND} check
TimeoutStartSec=2h
SyslogIdentifier=gpufleet-health
# Keeps the start and end of each run out of the journal.
SyslogLevel=warning
LogLevelMax=notice
"""
_TIMER = f"""{MANAGED}
[Unit]
Description=Check the GPUs about once a minute

[Timer]
OnActiveSec=45
OnUnitInactiveSec=45
# Hosts with the same fault must not all count the cluster's drains at one moment.
RandomizedDelaySec=30
AccuracySec=1

[Install]
WantedBy=timers.target
"""
_PROLOG = f"""#!/bin/sh
{MANAGED}
# A failed prolog drains the node, so a check that is missing, broken or slow must not fail it.
export PATH="${{PATH:+$PATH:}}/usr/sbin:/usr/bin:/sbin:/bin"
timeout --kill-after=2 30 {COMMAND} prolog
[ $? -ne {REJECT_JOB} ]
"""
_HEALTH_CHECK = f"""#!/bin/sh
{MANAGED}
# slurmd allows 60 seconds, and telling a hang or a lasting slowdown takes longer.
export PATH="${{PATH:+$PATH:}}/usr/sbin:/usr/bin:/sbin:/bin"
timeout 20 systemctl start --no-block {SERVICE} >/dev/null 2>&1
exit 0
"""


def _python(host: Host) -> str:
    """The Python that Ansible uses, under a name that depends on no virtual environment and outlasts upgrades."""
    real, usual = os.path.realpath(sys.executable), "/usr/bin/python3"
    return usual if host.realpath(usual) == real else real


def scripts(host: Host) -> dict[str, str]:
    command = f'#!/bin/sh\n{MANAGED}\nexec {shlex.quote(_python(host))} -I {ZIPAPP} "$@"\n'
    return {COMMAND: command, PROLOG: _PROLOG, HEALTH_CHECK: _HEALTH_CHECK}


def units() -> dict[str, str]:
    return {f"{UNIT_FOLDER}/{SERVICE}": _SERVICE, f"{UNIT_FOLDER}/{TIMER}": _TIMER}
