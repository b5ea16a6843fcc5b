"""Our addition to slurmd's unit."""

from __future__ import annotations

from ..._host import files
from ..._host.host import Host

PATH = "/etc/systemd/system/slurmd.service.d/gpufleet.conf"
# "-": with no GPU slurmd must still start, or the controller would end the node's jobs.
_TEXT = """{managed}
[Unit]
{condition}
After=nvidia-persistenced.service nvidia-fabricmanager.service

[Service]
# The driver creates no /dev/nvidiaN until a program asks, and slurmd exits without them.
TimeoutStartSec=300
ExecStartPre=-/usr/bin/timeout -s KILL 240 /bin/sh -c 'until test -e /dev/nvidia0 || nvidia-smi -L; do sleep 2; done'
"""


def text(config_file: str | None) -> str:
    """None for a configless node."""
    why = (
        "Without its config slurmd searches DNS for one, and its package's install waits for that."
        if config_file
        else "A configless node has no slurm.conf, which some packages' units ask for."
    )
    return _TEXT.format(managed=files.MANAGED, condition=f"# {why}\nConditionPathExists={config_file or ''}")


def allow_configless(host: Host) -> bool:
    """Only once slurmd's package is in, whose install would start it too early."""
    changed = host.read(PATH) != text(None)
    if changed:
        host.replace(PATH, text(None).encode())
    return changed
