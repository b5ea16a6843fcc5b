"""A script that leaves a new instance of an ECS-optimized image as the role would. It needs no Python there."""

from __future__ import annotations

import shlex

from .._host.errors import Refusal
from . import config, sharing
from .agent_request import DEFAULT_RUNTIME, MPS, Wishes

MAX_BYTES = 16384
# The agent starts once this script has ended, so nothing here may wait for it.
PREAMBLE = r"""#!/bin/bash
# From gpufleet.cluster.
set -eu

put() {
    mkdir -p "${1%/*}"
    (umask 077 && : >> "$1")
    [ "$#" = 3 ] && grep -qxF -- "$2=$3" "$1" && return
    sed -i -e "/^$2=/d" "$1"
    sed -i -e '$a\' "$1"
    [ "$#" = 2 ] || printf '%s=%s\n' "$2" "$3" >> "$1"
}

"""
DEFAULT_RUNTIME_STEPS = f"""if ! grep -q -- '^OPTIONS=.*{sharing.FLAG}' {sharing.DOCKER_OPTIONS}; then
    sed -i -E 's/^(OPTIONS="[^"]*)"/\\1 {sharing.FLAG}"/' {sharing.DOCKER_OPTIONS}
    grep -q -- '^OPTIONS=.*{sharing.FLAG}' {sharing.DOCKER_OPTIONS}
    systemctl try-restart --no-block docker
fi"""


def render(wishes: Wishes) -> str:
    if not wishes.settings.get(config.CLUSTER):
        raise Refusal("User data needs cluster. Without it, the instance would join the cluster `default`.")
    steps = [
        shlex.join(["put", path, key, *([] if value is None else [value])])
        for path, settings in ((config.USER_FILE, wishes.settings), (config.INSTANCE_FILE, wishes.instance_settings))
        for key, value in settings.items()
    ]
    if wishes.sharing == DEFAULT_RUNTIME:
        steps.append(DEFAULT_RUNTIME_STEPS)
    if wishes.sharing == MPS:
        steps.append(f"systemctl enable --now --no-block {sharing.MPS}")
    elif wishes.sharing:
        steps.append(f"[ ! -e {sharing.MPS_FILE} ] || systemctl disable --now --no-block {sharing.MPS}")
    script = PREAMBLE + "\n".join(steps) + "\n"
    if len(script.encode()) > MAX_BYTES:
        raise Refusal(f"With these settings the user data is larger than EC2's limit of {MAX_BYTES} bytes.")
    return script
