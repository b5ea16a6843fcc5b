"""Whether fabric manager may be started.

GPUs register with it once, after the driver's load or a reset. A second fabric manager does not know them: all looks
well, and NCCL fails until they are reset.
"""

from __future__ import annotations

import re

from ..._host.host import Host
from . import fabric
from .facts import Facts

# It stays even if a package's script starts fabric manager meanwhile. A reset, an unload or a reboot removes it.
RESET_PENDING = "/run/gpufleet/gpu-reset-pending"
STOPPED = "fabric manager has stopped since the driver was loaded"


def reset_is_pending(host: Host) -> bool:
    return host.exists(RESET_PENDING)


def note_stop(host: Host) -> None:
    host.path(RESET_PENDING).parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    host.replace(RESET_PENDING, b"")


def note_fresh_gpus(host: Host) -> None:
    host.remove(RESET_PENDING)


def _ran_in_this_boot(host: Host) -> bool:
    shown = host.run("systemctl", "show", "--value", "--property=ActiveEnterTimestampMonotonic", fabric.MANAGER_SERVICE)
    if shown.checked().strip() not in ("", "0"):
        return True
    # systemd forgets a unit that is both stopped and disabled.
    started = (f"UNIT={fabric.MANAGER_SERVICE}.service", "JOB_TYPE=start", "JOB_RESULT=done")
    return bool(host.run("journalctl", "--boot", "--quiet", "--lines=1", "--output=cat", *started).out.strip())


def _has_registered_gpus(found: Facts) -> bool:
    """Only Hopper and later GPUs report this."""
    return bool(found.smi_answer and re.search(r"<fabric>\s*<state>Completed<", found.smi_answer.out))


def has_stopped(host: Host, found: Facts) -> bool:
    """False where it has yet to start for the first time."""
    if not found.kernel.loaded or found.kernel.fabric not in fabric.MANAGED:
        return False
    if reset_is_pending(host):
        return True
    # With a report, the facts have looked for it already.
    if found.report and not found.lacks_fabric_manager:
        return False
    return not fabric.manager_runs(host) and (_has_registered_gpus(found) or _ran_in_this_boot(host))
