"""DKMS: whether it has a driver, building one, why that failed, and whether the kernel will accept what it builds."""

from __future__ import annotations

import re

from ..._host import envfile
from ..._host.commands import Result
from ..._host.errors import Refusal
from ..._host.host import Host
from ..table import OPEN
from .choice import Driver

UBUNTU_CERTIFICATE, CERTIFICATE = "/var/lib/shim-signed/mok/MOK.der", "/var/lib/dkms/mok.pub"
# The owner's keys, and the firmware's.
TRUSTED = ("mok-variables/MokListRT*", "efivars/MokListRT*", "efivars/db-*")


def has_archive(host: Host) -> bool:
    """Amazon's ECS and EKS images keep built modules here, and install one at each boot."""
    return any(host.root.glob("var/lib/dkms-archive/nvidia*"))


def rebuilds(host: Host, driver: Driver) -> bool:
    return not has_archive(host) and any(host.root.glob(f"var/lib/dkms/nvidia*/{driver.version}/source/dkms.conf"))


def build(host: Host, driver: Driver, release: str) -> str:
    """Returns what DKMS said."""
    names = [folder.name.rpartition("-")[0] for folder in host.root.glob(f"usr/src/nvidia*-{driver.version}")]
    name = min(names, key=lambda name: ("open" in name) != (driver.kernel_module == OPEN), default="nvidia")
    # Both kernel modules of one version may share a name, so a build that is on record may be of the other.
    return build_anew(host, name, str(driver.version), release).said


def build_anew(host: Host, name: str, version: str, release: str) -> Result:
    which = ("-m", name, "-v", version, "-k", release)
    host.run("dkms", "remove", *which, timeout=600)
    return host.run("dkms", "install", "--force", *which, timeout=3600)


def build_errors(host: Host, since: float = 0) -> str:
    logs = [log for log in host.root.glob("var/lib/dkms/nvidia*/*/build/make.log") if log.stat().st_mtime >= since]
    if not logs:
        return ""
    log = max(logs, key=lambda log: log.stat().st_mtime)
    lines = host.peek(log).splitlines()
    telling = [line[:300] for line in lines if re.search(r"(?i)(?<![-=\w])error\b|\*\*\*|not found", line)]
    return "\n".join([f"\nFrom {log}:", *(list(dict.fromkeys(telling))[:8] or lines[-8:])])


def _certificate(host: Host, on_ubuntu: bool) -> str:
    configs = [host.root / "etc/dkms/framework.conf", *sorted(host.root.glob("etc/dkms/framework.conf.d/*.conf"))]
    named = envfile.parse("\n".join(map(host.peek, configs))).get("mok_certificate")
    return named or (UBUNTU_CERTIFICATE if on_ubuntu else CERTIFICATE)


def is_rejected(host: Host, on_ubuntu: bool) -> bool:
    """DKMS would report success, and the kernel then reject the module."""
    locked_down = re.search(r"\[(integrity|confidentiality)]", host.peek(host.root / "sys/kernel/security/lockdown"))
    if not locked_down and host.peek(host.root / "sys/module/module/parameters/sig_enforce") != "Y":
        return False
    certificate = host.read_bytes(host.root / _certificate(host, on_ubuntu).lstrip("/"))
    stores = (host.read_bytes(store) for pattern in TRUSTED for store in host.root.glob(f"sys/firmware/efi/{pattern}"))
    return not certificate or not any(certificate in (store or b"") for store in stores)


def check_signing(host: Host, on_ubuntu: bool) -> None:
    if is_rejected(host, on_ubuntu):
        path = _certificate(host, on_ubuntu)
        certificate = host.read_bytes(host.root / path.lstrip("/"))
        signed = " Or set nvidia_driver_source to prebuilt, for Ubuntu's signed modules." if on_ubuntu else ""
        make = "update-secureboot-policy --new-key" if on_ubuntu else "dkms generate_mok"
        raise Refusal(
            "This kernel loads only signed modules, as under Secure Boot, and DKMS's key is not enrolled. "
            f"{'Run' if certificate else f'Install dkms, run `{make}` and then'} `mokutil --import {path}`, and "
            f"confirm it at the console during a reboot. Or turn Secure Boot off.{signed}"
        )
