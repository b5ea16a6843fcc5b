"""What a node shares with its controller: slurm.conf and the munge key."""

from __future__ import annotations

import base64
import binascii
import contextlib
import os
import tempfile
from collections.abc import Iterator, Mapping
from dataclasses import dataclass

from ..._host import files, record, systemd
from ..._host.errors import FleetError, Refusal
from ..._host.host import Host
from ..client import slurm_cli
from ..controller.controller_info import MUNGE_KEY, OPTIONAL_FILES, PRIVATE_FILES, Controller
from . import copies
from .slurmd_setup import SlurmdSetup


@dataclass(frozen=True)
class Missing:
    config_files: tuple[str, ...] = ()
    munge_key: bool = False


def decode_key(text: str) -> bytes | None:
    try:
        key = base64.b64decode("".join(text.split()), validate=True)
    except (binascii.Error, ValueError) as error:
        raise Refusal("slurm_node_munge_key must be base64: give the output of `base64 -w0 munge.key`.") from error
    if key and not 32 <= len(key) <= 1024:
        raise Refusal(f"A munge key has 32 to 1024 bytes, and slurm_node_munge_key has {len(key)}.")
    return key or None


def missing(setup: SlurmdSetup, controller: Controller | None, key: bytes | None) -> Missing:
    theirs = controller.munge_key_digest if controller else None
    if key and theirs not in (None, files.digest(key)):
        raise Refusal("slurm_node_munge_key is not the controller's key, and would cut the node off. Leave it unset.")
    wanted_key, own_key = files.digest(key) or theirs, files.digest(setup.host.read_bytes(MUNGE_KEY))
    if not wanted_key and not own_key:
        raise Refusal(f"The controller's {MUNGE_KEY} could not be read. Set slurm_node_munge_key.")
    digests = controller.digests if controller and setup.keeps_config else {}
    lacking = tuple(name for name in digests if _lacks(setup, name, digests[name]))
    return Missing(lacking, wanted_key not in (None, own_key))


def mode_of(name: str) -> int:
    return 0o600 if name in PRIVATE_FILES else 0o644


def _lacks(setup: SlurmdSetup, name: str, digest: str | None) -> bool:
    own = files.digest(setup.host.read_bytes(setup.config_path(name)))
    return own is None or (own != digest and name not in OPTIONAL_FILES)


@contextlib.contextmanager
def temporary_config(setup: SlurmdSetup, shared: Mapping[str, str]) -> Iterator[None]:
    """A configless node has a config only while slurmd runs, so Slurm's commands get a temporary copy."""
    if setup.keeps_config or not shared:
        yield
        return
    with tempfile.TemporaryDirectory() as folder:
        for name in (name for name in shared if not os.path.isabs(name) and ".." not in name):
            files.replace(os.path.join(folder, name), base64.b64decode(shared[name]), 0o600)
        before = setup.host.environment
        setup.host.environment = {**before, "SLURM_CONF": os.path.join(folder, "slurm.conf")}
        try:
            yield
        finally:
            setup.host.environment = before


def _verify_credential(host: Host, name: str) -> None:
    host.run("unmunge", stdin=host.run("munge", "--no-input").checked()).checked()
    slurm_cli.node(host, name)


def install(setup: SlurmdSetup, shared: Mapping[str, str], key: bytes | None) -> bool:
    """Writes what differs and verifies that the controller answers, or puts it all back. True if anything changed."""
    host, decoded = setup.host, {name: base64.b64decode(encoded) for name, encoded in shared.items()}
    contents = {
        name: data for name, data in decoded.items() if setup.keeps_config and _lacks(setup, name, files.digest(data))
    }
    key = key if key != host.read_bytes(MUNGE_KEY) else None
    formerly_stale = record.load(host).stale_services
    stale = {*formerly_stale, *(("munge", "slurmd") if key else ("slurmd",) if contents else ())}
    record.update(host, stale_services=tuple(sorted(stale)))
    copies.record_copies(setup, {name: data for name, data in contents.items() if name in OPTIONAL_FILES})
    edits = host.edits()
    try:
        for name, data in contents.items():
            edits.write(setup.config_path(name), data, mode_of(name))
        if key:
            edits.write(MUNGE_KEY, key, 0o400, "munge")
        # munged reads its key only when it starts. Jobs do not notice a restart.
        if "munge" in stale:
            systemd.control(host, "restart", "munge")
        started = systemd.keep_running(host, "munge")
        _verify_credential(host, setup.name)
    except FleetError as error:
        edits.undo()
        if key:
            host.run("systemctl", "restart", "munge")
        record.update(host, stale_services=formerly_stale)
        raise FleetError(
            f"This node cannot talk to its controller; slurm.conf and the munge key are as they were. {error}\n"
            "Check that the controller's munged was restarted after its key changed, and that the clocks agree."
        ) from error
    record.update(host, stale_services=tuple(stale - {"munge"}))
    return bool(contents or started or "munge" in stale)
