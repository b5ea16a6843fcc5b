"""A script that leaves a new instance of an ECS-optimized image as the role would. It needs no Python there."""

from __future__ import annotations

import shlex

from .._host.errors import Refusal
from . import config, sharing
from .agent_request import DEFAULT_RUNTIME, MPS, AgentOptions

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


def render(options: AgentOptions) -> str:
    if not options.settings.get(config.CLUSTER):
        raise Refusal("User data needs cluster. Without it, the instance would join the cluster `default`.")
    steps = [
        shlex.join(["put", path, key, *([] if value is None else [value])])
        for path, settings in ((config.USER_FILE, options.settings), (config.INSTANCE_FILE, options.instance_settings))
        for key, value in settings.items()
    ]
    if options.sharing == DEFAULT_RUNTIME:
        steps.append(DEFAULT_RUNTIME_STEPS)
    if options.sharing == MPS:
        steps.append(f"systemctl enable --now --no-block {sharing.MPS}")
    elif options.sharing:
        steps.append(f"[ ! -e {sharing.MPS_FILE} ] || systemctl disable --now --no-block {sharing.MPS}")
    script = PREAMBLE + "\n".join(steps) + "\n"
    if len(script.encode()) > MAX_BYTES:
        raise Refusal(f"With these settings the user data is larger than EC2's limit of {MAX_BYTES} bytes.")
    return script
