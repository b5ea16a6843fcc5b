"""DKMS: whether it has a driver, building one, why that failed, and whether the kernel will accept what it builds."""

from __future__ import annotations

import re
from pathlib import Path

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
    return any(host.glob("/var/lib/dkms-archive/nvidia*"))


def rebuilds(host: Host, driver: Driver) -> bool:
    return not has_archive(host) and any(host.glob(f"/var/lib/dkms/nvidia*/{driver.version}/source/dkms.conf"))


def build(host: Host, driver: Driver, release: str) -> str:
    """Returns what DKMS said."""
    names = [Path(folder).name.rpartition("-")[0] for folder in host.glob(f"/usr/src/nvidia*-{driver.version}")]
    name = min(names, key=lambda name: ("open" in name) != (driver.kernel_module == OPEN), default="nvidia")
    # Both kernel modules of one version may share a name, so a build that is on record may be of the other.
    return build_anew(host, name, str(driver.version), release).said


def build_anew(host: Host, name: str, version: str, release: str) -> Result:
    which = ("-m", name, "-v", version, "-k", release)
    host.run("dkms", "remove", *which, timeout=600)
    return host.run("dkms", "install", "--force", *which, timeout=3600)


def build_errors(host: Host, since: float = 0) -> str:
    written = {log: host.path(log).stat().st_mtime for log in host.glob("/var/lib/dkms/nvidia*/*/build/make.log")}
    if not (log := max(written, key=written.__getitem__, default=None)) or written[log] < since:
        return ""
    lines = host.peek(log).splitlines()
    errors = [line[:300] for line in lines if re.search(r"(?i)(?<![-=\w])error\b|\*\*\*|not found", line)]
    return "\n".join([f"\nFrom {log}:", *(list(dict.fromkeys(errors))[:8] or lines[-8:])])


def _certificate(host: Host, on_ubuntu: bool) -> str:
    configs = ["/etc/dkms/framework.conf", *host.glob("/etc/dkms/framework.conf.d/*.conf")]
    named = envfile.parse("\n".join(map(host.peek, configs))).get("mok_certificate")
    return named or (UBUNTU_CERTIFICATE if on_ubuntu else CERTIFICATE)


def is_rejected(host: Host, on_ubuntu: bool) -> bool:
    """Whether the kernel would reject what DKMS builds. DKMS itself would report success."""
    locked_down = re.search(r"\[(integrity|confidentiality)]", host.peek("/sys/kernel/security/lockdown"))
    if not locked_down and host.peek("/sys/module/module/parameters/sig_enforce") != "Y":
        return False
    certificate = host.read_bytes(_certificate(host, on_ubuntu))
    stores = (host.read_bytes(store) for pattern in TRUSTED for store in host.glob(f"/sys/firmware/efi/{pattern}"))
    return not certificate or not any(certificate in (store or b"") for store in stores)


def check_signing(host: Host, on_ubuntu: bool) -> None:
    if is_rejected(host, on_ubuntu):
        path = _certificate(host, on_ubuntu)
        certificate = host.read_bytes(path)
        signed = " Or set nvidia_driver_source to prebuilt, for Ubuntu's signed modules." if on_ubuntu else ""
        make = "update-secureboot-policy --new-key" if on_ubuntu else "dkms generate_mok"
        raise Refusal(
            "This kernel loads only signed modules, as under Secure Boot, and DKMS's key is not enrolled. "
            f"{'Run' if certificate else f'Install dkms, run `{make}` and then'} `mokutil --import {path}`, and "
            f"confirm it at the console during a reboot. Or turn Secure Boot off.{signed}"
        )
