"""Throwaway keys, made on this machine: one for SSH, one that signs the lab's repositories."""

from __future__ import annotations

from pathlib import Path

from lab.settings import KEYS
from lab.shell import run

SSH_PUBLIC = KEYS / "ssh.pub"
SIGNING_ARMORED = KEYS / "signing.asc"
SIGNING_BINARY = KEYS / "signing.gpg"
FINGERPRINT = KEYS / "fingerprint"


def gpg(*arguments: str | Path) -> str:
    return run("gpg", "--homedir", KEYS / "gnupg", "--batch", "--yes", *arguments)


def stop_agent() -> None:
    run("gpgconf", "--homedir", KEYS / "gnupg", "--kill", "all")


def create() -> None:
    (KEYS / "gnupg").mkdir(mode=0o700, parents=True, exist_ok=True)
    if not SSH_PUBLIC.exists():
        run("ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-C", "lab", "-f", KEYS / "ssh")
    if FINGERPRINT.exists():
        return
    gpg("--passphrase", "", "--quick-generate-key", "gpufleet lab", "rsa3072", "sign", "never")
    listing = gpg("--with-colons", "--list-keys").splitlines()
    fingerprint = next(line.split(":")[9] for line in listing if line.startswith("fpr:"))
    gpg("--armor", "--output", SIGNING_ARMORED, "--export", fingerprint)
    gpg("--output", SIGNING_BINARY, "--export", fingerprint)
    FINGERPRINT.write_text(fingerprint)
