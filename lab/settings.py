"""Names, places and the environment that the demo and every test share."""

from __future__ import annotations

import contextlib
import hashlib
import os
import re
from pathlib import Path


def digest(*parts: str | Path) -> str:
    """Name a built thing after what it is built from, so that a change rebuilds it."""
    content = b"\0".join(part.read_bytes() if isinstance(part, Path) else part.encode() for part in parts)
    return hashlib.sha256(content).hexdigest()[:12]


CHECKOUT = Path(__file__).resolve().parent.parent
NODE_FILES = CHECKOUT / "lab" / "node"
INVENTORY = CHECKOUT / "inventories" / "lab"

# Each checkout has a lab of its own. Checkouts that set the same LAB_ID share one.
ID = os.environ.get("LAB_ID") or digest(str(CHECKOUT))[:6]
if not re.fullmatch(r"[a-z0-9]{1,12}", ID):
    raise SystemExit(f"lab: LAB_ID must be 1 to 12 lower-case letters and digits, not {ID!r}.")
NAME = f"gpufleet-lab-{ID}"
# For containers and networks. An image must not have it, or every container made from the image would inherit it.
LABEL = f"gpufleet.lab={ID}"

DEBIAN = os.environ.get("LAB_DEBIAN", "12")
CODENAME = {"12": "bookworm", "13": "trixie"}[DEBIAN]
# The first is what a node boots; the second stands for a kernel update.
KERNELS = ("6.1.0-98-lab-amd64", "6.1.0-99-lab-amd64")
RPM_KERNELS = {
    "rhel9": ("5.14.0-70.el9.x86_64", "5.14.0-503.el9.x86_64"),
    "rhel10": ("6.12.0-55.el10.x86_64", "6.12.0-124.el10.x86_64"),
    "amzn2023": ("6.12.40-63.amzn2023.x86_64", "6.12.73-95.amzn2023.x86_64"),
}
# From before Amazon renamed the headers of kernel6.12.
AMAZON_2023_7_KERNEL = "6.12.20-23.97.amzn2023.x86_64"

# All labs share what is built, and each has its own state.
CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "gpufleet-lab"
KEYS = CACHE / "keys"
STATE = CACHE / "labs" / ID

# Below the ports that Linux hands out, which start at 32768.
CLOUD_PORT = int(os.environ.get("LAB_CLOUD_PORT") or 20000 + int(digest(ID), 16) % 10000)
REGION = "us-east-1"


def ssh_control_folder() -> Path:
    """Labs have the same host names, so a shared connection would lead to another lab's node."""
    # Not under the cache or TMPDIR, which may be long: a socket's path has at most 107 bytes.
    folder = Path("/tmp") / f"{NAME}-{os.getuid()}"
    folder.mkdir(mode=0o700, exist_ok=True)
    if folder.lstat().st_uid != os.getuid():
        raise SystemExit(f"lab: {folder} belongs to another user. Remove it, or set LAB_ID to another name.")
    return folder


def collections_path() -> Path:
    """A folder in which this checkout is gpufleet.cluster. Outside the checkout, or tools would loop through it."""
    root = CACHE / "checkouts" / digest(str(CHECKOUT))
    link = root / "ansible_collections" / "gpufleet" / "cluster"
    link.parent.mkdir(parents=True, exist_ok=True)
    with contextlib.suppress(FileExistsError):
        link.symlink_to(CHECKOUT)
    return root


def environment() -> dict[str, str]:
    collections = str(collections_path())
    STATE.mkdir(parents=True, exist_ok=True)
    return {
        "ANSIBLE_COLLECTIONS_PATH": collections,
        "PYTHONPATH": os.pathsep.join([collections, str(CHECKOUT)]),
        "MYPYPATH": collections,
        "ANSIBLE_INJECT_FACT_VARS": "false",
        # Molecule keeps a scenario's state there, and tells checkouts apart only by their folder's last name.
        "ANSIBLE_HOME": str(STATE / "ansible"),
        "ANSIBLE_SSH_CONTROL_PATH_DIR": str(ssh_control_folder()),
        # Outranks a path in the user's ansible.cfg that lies outside that folder.
        "ANSIBLE_SSH_CONTROL_PATH": "%(directory)s/%%h-%%p-%%r",
        "MOLECULE_GLOB": "molecule/*/molecule.yml",
        "LAB_KEYS": str(KEYS),
        "LAB_NAME": NAME,
        # Finds the wrapper that keeps pcluster on this machine before pcluster itself.
        "PATH": os.pathsep.join(dict.fromkeys([str(CHECKOUT / "lab" / "cloud" / "bin"), *os.get_exec_path()])),
        "PCLUSTER_LOG_FILE": str(STATE / "pcluster.log"),
        # Nothing started from here can reach real AWS or a metadata address.
        "AWS_ACCESS_KEY_ID": "lab",
        "AWS_SECRET_ACCESS_KEY": "lab",
        "AWS_EC2_METADATA_DISABLED": "true",
        "AWS_ENDPOINT_URL": f"http://127.0.0.1:{CLOUD_PORT}",
        "AWS_DEFAULT_REGION": REGION,
        "AWS_CONFIG_FILE": os.devnull,
        "AWS_SHARED_CREDENTIALS_FILE": os.devnull,
        "no_proxy": ",".join(filter(None, ["127.0.0.1", os.environ.get("no_proxy")])),
    }


def enter() -> None:
    """Give this process the lab's environment, with none of the user's own AWS settings."""
    for name in [name for name in os.environ if name.startswith("AWS_")]:
        del os.environ[name]
    os.environ.update(environment())
