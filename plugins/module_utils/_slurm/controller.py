"""What a node needs to know of its controller, read on the controller."""

from __future__ import annotations

import base64
import os
import re
from collections.abc import Mapping
from dataclasses import dataclass

from .._host import files
from .._host.errors import Refusal
from . import client, hostlist

MUNGE_KEY = "/etc/munge/munge.key"
# A node may have its own version of these, so they are copied only to one that has none.
COMPANIONS = ("cgroup.conf", "topology.conf", "acct_gather.conf", "job_container.conf", "mpi.conf", "oci.conf")
SETTINGS = "AuthType GresTypes MaxNodeCount SelectType SLURM_VERSION SlurmctldHost[0] SlurmctldPort SlurmUser TreeWidth"
# Programs that a node runs around each job. Newer releases number them.
JOB_SCRIPT = re.compile(r"(Task)?(Prolog|Epilog)(\[[0-9]+\])?")
MAX_FILES = 64


@dataclass(frozen=True)
class Controller:
    """Small whatever the fleet's size, and free of secrets: every host gets a copy."""

    settings: Mapping[str, str]
    # Config files by the name that slurm.conf gives them.
    digests: Mapping[str, str]
    munge_key_digest: str | None
    static_nodes: str
    dynamic_nodes: str


def _config_files(settings: Mapping[str, str]) -> dict[str, bytes]:
    main = settings["SLURM_CONF"]
    folder, found, queue = os.path.dirname(main), {}, [("slurm.conf", main)]
    queue += [(name, f"{folder}/{name}") for name in COMPANIONS if os.path.exists(f"{folder}/{name}")]
    for name, path in queue:
        data = files.read_bytes(path)
        if data is None or len(queue) > MAX_FILES:
            raise Refusal(f"Slurm's config names {path}, which is missing or is past the limit of {MAX_FILES} files.")
        found[name] = data
        for included in re.findall(r"(?mi)^[ \t]*include[ \t]+([^\s#]+)", files.peek(path)):
            full = os.path.join(os.path.dirname(name), included.replace("%c", settings["ClusterName"]))
            if full not in dict(queue):
                queue.append((full, os.path.join(folder, full)))
    return found


def read() -> Controller:
    settings, found = client.config(), client.find(jobs=False)
    return Controller(
        {key: value for key, value in settings.items() if key in SETTINGS.split() or JOB_SCRIPT.fullmatch(key)},
        {name: str(files.digest(data)) for name, data in _config_files(settings).items()},
        files.digest(files.read_bytes(MUNGE_KEY)),
        hostlist.fold(node.name for node in found if not node.dynamic),
        hostlist.fold(node.name for node in found if node.dynamic),
    )


def contents() -> dict[str, object]:
    """The files themselves, in base64. These are secret."""
    shared = {name: base64.b64encode(data).decode() for name, data in _config_files(client.config()).items()}
    return {"files": shared, "munge_key": base64.b64encode(files.read_bytes(MUNGE_KEY) or b"").decode()}
