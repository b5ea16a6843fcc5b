"""What the lab needs from the machine that it runs on."""

from __future__ import annotations

import os
import shutil
import subprocess
from pathlib import Path

from lab.shell import LabError, run, step

DEBIAN_KEYRING = Path("/usr/share/keyrings/debian-archive-keyring.gpg")
PACKAGE_FOR_PROGRAM = {
    "apt-ftparchive": "apt-utils",
    "createrepo_c": "createrepo-c",
    "gcc": "gcc",
    "gpg": "gpg",
    "gpg-agent": "gpg-agent",
    "mmdebstrap": "mmdebstrap",
    "rpmbuild": "rpm",
    "ssh-keygen": "openssh-client",
}


def docker_problem() -> str | None:
    if not shutil.which("docker"):
        return "Docker is not installed"
    try:
        run("docker", "info", timeout=60)
    except (LabError, subprocess.TimeoutExpired):
        return "no Docker engine answers `docker info`"
    return None


def install_build_tools() -> None:
    missing = [package for program, package in PACKAGE_FOR_PROGRAM.items() if not shutil.which(program)]
    if not DEBIAN_KEYRING.exists():
        missing.append("debian-archive-keyring")
    if not Path("/usr/include/stdio.h").exists():
        missing.append("libc6-dev")
    if missing:
        _install(missing)


def install_node() -> None:
    """pcluster runs the AWS CDK, which is a Node.js program."""
    if shutil.which("node"):
        return
    if not shutil.which("apt-get"):
        raise LabError("pcluster needs Node.js. Install it, so that `node` is on PATH.")
    _install(["nodejs"])


def _install(missing: list[str]) -> None:
    as_root = [] if os.geteuid() == 0 else ["sudo"]
    with step(f"Installing {', '.join(missing)} on this machine"):
        # Someone's dead third-party repository must not stop the lab; the install fails if it matters.
        subprocess.run([*as_root, "apt-get", "-qq", "update"], timeout=600, check=False, capture_output=True)
        run(*as_root, "apt-get", "-y", "--no-install-recommends", "-oDPkg::Lock::Timeout=600", "install", *missing)


def debian_mirror() -> str:
    """The Debian mirror that this machine's apt uses, or Debian's own."""
    used = run("apt-get", "indextargets", "--format", "$(REPO_URI)", "Origin: Debian", "Label: Debian").split()
    return next((uri for uri in used if uri.startswith("http")), "http://deb.debian.org/debian")


def leave_out(what: str) -> None:
    """Say what cannot run without Docker. In CI that is a failure."""
    message = f"Left out, because {docker_problem()}: {what}."
    if os.environ.get("CI") == "true":
        raise LabError(f"{message} With CI=true nothing may be left out.")
    print(message)
