"""Stands in for amazon-ecs-init and the agent. It reads its settings and fails as they do, and calls no AWS."""

from __future__ import annotations

import json
import re
import struct
import subprocess
import sys
import time
import uuid
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path
from typing import NoReturn

STATE = Path("/var/lib/ecs/data/agent.db")
GPU_INFO = Path("/var/lib/ecs/gpu/nvidia-gpu-info.json")
# What ECS would know of this host.
REGISTRATION = Path("/var/lib/ecs/data/lab-registration.json")
TERMINAL = 5


def _write(path: Path, text: str) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)


def _fail(log: str, message: str, code: int) -> NoReturn:
    _write(Path(f"/var/log/ecs/{log}.log"), f"level=critical msg={message}\n")
    sys.exit(code)


def _read(name: str) -> dict[str, str]:
    lines = Path(name).read_bytes().decode().split("\n") if Path(name).exists() else []
    return {line.strip().partition("=")[0]: line.strip().partition("=")[2] for line in lines if "=" in line}


def _leaf(page_id: int, entries: dict[str, bytes], flags: int = 0) -> bytes:
    elements, contents = b"", b""
    for number, (key, value) in enumerate(sorted(entries.items())):
        elements += struct.pack("<IIII", flags, 16 * (len(entries) - number) + len(contents), len(key), len(value))
        contents += key.encode() + value
    return struct.pack("<QHHI", page_id, 2, len(entries), 0) + elements + contents


def state_file(saved: dict[str, str]) -> bytes:
    """A BoltDB file: two meta pages, an empty free list, and a root page that holds the bucket `metadata`."""
    pages = []
    for page_id in (0, 1):
        meta, checksum = struct.pack("<IIIIQQQQQ", 0xED0CDAED, 2, 4096, 0, 3, 0, 2, 4, page_id), 0xCBF29CE484222325
        for byte in meta:
            checksum = (checksum ^ byte) * 0x100000001B3 % (1 << 64)
        pages.append(struct.pack("<QHHI", page_id, 4, 0, 0) + meta + struct.pack("<Q", checksum))
    bucket = bytes(16) + _leaf(0, {key: json.dumps(value).encode() for key, value in saved.items()})
    pages += [struct.pack("<QHHI", 2, 16, 0, 0), _leaf(3, {"metadata": bucket}, flags=1)]
    return b"".join(page.ljust(4096, b"\0") for page in pages)


def _saved() -> dict[str, str]:
    text = STATE.read_text("latin-1") if STATE.exists() else ""
    return dict(re.findall(r'(cluster-name|container-instance-arn)"(.*?)"', text))


def _save(saved: dict[str, str]) -> None:
    STATE.parent.mkdir(parents=True, exist_ok=True)
    STATE.write_bytes(state_file(saved))


def set_arn(arn: str) -> None:
    """For a test that has registered this host in the lab's cloud."""
    _save(_saved() | {"container-instance-arn": arn})


def _devices() -> bool:
    return any(Path("/dev").glob("nvidia*"))


def _settings() -> dict[str, str]:
    own = _read("/var/lib/ecs/ecs.config")
    # The real one waits 30 seconds.
    for _ in range(30 * (own.get("ECS_ENABLE_GPU_SUPPORT") == "true")):
        if not _devices():
            time.sleep(0.1)
    return own | _read("/etc/ecs/ecs.config")


def _has_gpus(settings: dict[str, str]) -> bool:
    return settings.get("ECS_ENABLE_GPU_SUPPORT") == "true" and _devices()


def pre_start() -> None:
    if _has_gpus(_settings()):
        listed = subprocess.run(["nvidia-smi", "-L"], capture_output=True, text=True, check=False, timeout=30)
        if listed.returncode:
            _fail("ecs-init", f"Nvidia GPU Manager: {listed.stdout}", 1)
        _write(GPU_INFO, json.dumps({"GPUIDs": re.findall(r"GPU-[0-9a-f-]+", listed.stdout)}))


def _register(settings: dict[str, str]) -> dict[str, str]:
    cluster = settings.get("ECS_CLUSTER") or "default"
    try:
        attributes = json.loads(settings.get("ECS_INSTANCE_ATTRIBUTES") or "{}")
        "".join(attributes.values())
    except (ValueError, AttributeError, TypeError):
        _fail("ecs-agent", "Invalid format for ECS_INSTANCE_ATTRIBUTES", 1)
    saved = _saved()
    if saved and saved["cluster-name"] != cluster:
        _fail("ecs-agent", f"Data mismatch; saved cluster '{saved['cluster-name']}', configured '{cluster}'", TERMINAL)
    if not re.fullmatch(r"[\w:/-]+", cluster):
        _fail("ecs-agent", f"Unable to register: InvalidParameterException: bad cluster name {cluster}", TERMINAL)
    if not saved:
        arn = f"arn:aws:ecs:us-east-1:123456789012:container-instance/{cluster}/{uuid.uuid4().hex}"
        saved = {"cluster-name": cluster, "container-instance-arn": arn}
        _save(saved)
        _write(REGISTRATION, json.dumps({"attributes": attributes, "reserved": settings.get("ECS_RESERVED_MEMORY")}))
    mps = subprocess.run(["systemctl", "is-enabled", "--quiet", "nvidia-mps"], check=False, timeout=30).returncode == 0
    gpus = len(json.loads(GPU_INFO.read_text())["GPUIDs"]) if _has_gpus(settings) else 0
    _write(
        REGISTRATION, json.dumps(json.loads(REGISTRATION.read_text()) | {"cluster": cluster, "gpus": gpus, "mps": mps})
    )
    return {
        "Cluster": cluster,
        "ContainerInstanceArn": saved["container-instance-arn"],
        "Version": "Amazon ECS Agent - v1.108.3 (lab)",
    }


def start() -> None:
    pages = {"/v1/metadata": _register(_settings()), "/v1/tasks": {"Tasks": None}}

    class Introspection(BaseHTTPRequestHandler):
        def do_GET(self) -> None:
            self.send_response(200)
            self.end_headers()
            self.wfile.write(json.dumps(pages[self.path]).encode())

    HTTPServer(("127.0.0.1", 51678), Introspection).serve_forever()


if __name__ == "__main__":
    if sys.argv[1] == "set-arn":
        set_arn(sys.argv[2])
    else:
        {"pre-start": pre_start, "start": start}[sys.argv[1]]()
